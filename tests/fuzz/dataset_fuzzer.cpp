// Any bytes must give finite rows or an Error. An input's first byte picks the options.
//   data_table:    the bytes are a table, which is read again through its Coding.
//   data_labels:   they are the labels of a table.
//   data_image:    they are an image.
//   data_document: they are a document.
//   data_coding:   they are a saved model's header, a zero and its tensors.

#include "datasets/sample_images.hpp"
#include "fuzz/fuzzer.hpp"
#include "io/sample_files.hpp"
#include "layerwise/datasets.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace {

using namespace layerwise;
using namespace support;

const std::string table =
    "id,x,town,day,note,y\nr1,1.5,Oslo,2024-01-31 10:00:00.5+01:00,one two three,a\n"
    "r2,,\"Bé, rn\",13/02/2021,two three 音乐,\nr3,#REF!,Oslo,3 Mar 2022,four one two,b\n";

struct NoModel {
  static std::string name() { return "NoModel"; }
  void describe_all(Fields& /*fields*/) {}
};

ReadOptions options_of(std::uint8_t bits) {
  ReadOptions options;
  if ((bits & 1U) != 0) options.label = -1;
  if ((bits & 2U) != 0) options.id = 0;
  if ((bits & 4U) != 0) options.header = (bits & 8U) != 0;
  if ((bits & 16U) != 0) options.text = {Index{(bits & 8U) != 0 ? 0 : -2}};
  if ((bits & 32U) != 0) options.day_first = true;
  if ((bits & 64U) != 0) options.skip_empty_rows = true;
  if (bits % 5 == 1) options.finds_id = true;
  if (bits % 7 == 1) options.quoting = (bits & 8U) != 0;
  if (bits % 11 == 1) options.missing_values = {"0", "x"};
  if (bits % 13 == 1) options.units_row = true;
  if (bits >= 224) options.encoding = "windows-1252";
  return options;
}

Coding known;
std::optional<Dataset> known_rows;

std::vector<std::string> seeds() {
  const Pixels colour(20, 30, 3, [](int y, int x, int c) { return y * x + c; });
  const Pixels veiled(3, 2, 2, [](int y, int x, int c) { return 99 * y + x + c; });
  if (fuzzer::target == "data_image") {
    const Pixels icon(4, 5, 3, [](int y, int x, int c) { return 50 * y + x + c; });
    return {png_of(colour),   png_of(veiled),   jpeg_of(colour, 6),  encode_webp(icon),
            encode_bmp(icon), encode_gif(icon), encode_tiff(veiled), encode_tiff(icon, {16, 6})};
  }
  if (fuzzer::target == "data_document") {
    return {
        "Straße\nДом 音乐",
        "Subject: =?koi8-r?B?xM/N?=\nContent-Type: multipart/mixed; boundary=b\n\n--b\n"
        "Content-Type: text/html; charset=cp949\nContent-Transfer-Encoding: quoted-printable\n\n"
        "<p>a=B0=A1 &amp; <b>c</b>\n--b\nContent-Type: message/rfc822\n\n"
        "Content-Transfer-Encoding: base64\n\naGk=\n--b--\n"};
  }
  if (fuzzer::target == "data_labels") return {"id,class\nr2,a\nr1,B\n", "r3;x\n", "a\n?\nb\n"};
  if (fuzzer::target != "data_coding") {
    return {
        table,
        "Title;;\na;b;c\n;kg;\nyes;1,5;$3\nno;2;$4\n",
        "text\n\"Straße\nДом\"\n",
        "# a\nday\tx\n13-01-40\t2.626\nday\tx\nMar-24\t-\n\"1/2/38\t980\nTotal\t3\n",
        "one, two three\n\"two\" three one\n",
        "\"a\" \"b\"\n\"1\" 2001 True\n\"2\" 1,000.5 False\n",
        "{\"id\":1,\"a\":{\"b\":[1,2.5]},\"c\":[\"x\",{}]}\n{\"c\":\"y\\\"\\n\",\"id\":null}\n"};
  }
  save(NoModel{}, fuzzer::directory / "model", known);
  const auto [header, tensors] = opened_model(contents_of(fuzzer::directory / "model"));
  return {header + '\0' + tensors};
}

void read_as_data(const std::string& bytes, std::uint8_t bits) {
  auto options = options_of(bits);
  const bool is_table = fuzzer::target == "data_table";
  const bool is_image = fuzzer::target == "data_image";
  if (is_image && bits % 2 == 0) options.image = ImageShape{1 + bits % 4, 1 + bits / 8, 7};
  const auto file = fuzzer::write(is_table   ? (bits % 3 == 0 ? "t.csv" : "t.txt")
                                  : is_image ? "files/a.png"
                                             : "files/a.txt",
                                  bytes);
  const auto path = is_table ? file : file.parent_path();
  Coding coding;
  const auto data = coding.fit({path}, options)[0];
  const auto x = materialize(data.rows);
  const bool finite =
      std::all_of(x.data(), x.data() + x.size(), [](float v) { return std::isfinite(v); });
  if (!finite || std::ssize(coding.feature_names()) != data.rows.cols()) std::abort();
  if (data.labels && Index(data.labels->size()) != data.rows.rows()) std::abort();
  coding.summary();
  for (Index row = 0; row < data.rows.rows(); ++row) data.source.read_row(row);
  if (coding.read(path, options).rows.cols() != data.rows.cols()) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::filesystem::create_directories(fuzzer::directory / "files");
  known_rows = known.fit({fuzzer::write("known.csv", table)}, {.label = "y", .id = "id"})[0];
  auto all = seeds();
  for (auto& seed : all) seed.insert(0, 1, '\3');
  fuzzer::add_seeds(all);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  try {
    if (fuzzer::target == "data_labels") {
      Dataset labelled = *known_rows;
      Coding(known).read_labels(labelled, fuzzer::write("labels", bytes), options_of(data[0]));
      class_table(labelled);
    } else if (fuzzer::target == "data_coding") {
      const auto end = std::min(bytes.find('\0'), bytes.size());
      const auto model =
          sealed_model(bytes.substr(0, end), bytes.substr(std::min(end + 1, bytes.size())));
      const auto coding = Coding::load(fuzzer::write("model", model));
      coding.summary();
      const auto rows = coding.read(fuzzer::directory / "known.csv").rows;
      coding.feature_names();
      materialize(coding.with_columns(rows, rows));
    } else {
      read_as_data(bytes, data[0]);
    }
  } catch (const Error&) {
    // Rejecting the input is correct. Any other exception ends the run.
  }
  return 0;
}
