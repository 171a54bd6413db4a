// Any bytes must give a matrix or a FileError. An input's first byte picks the options.

#include <map>

#include "fuzz/fuzzer.hpp"
#include "io/sample_files.hpp"
#include "layerwise/io/read.ipp"

namespace {

using namespace layerwise;
using namespace support;
using namespace std::string_literals;

struct Target {
  FileFormat format;
  std::vector<std::string> seeds;
};

// A zip's checksums stop most mutations, so the scipy target mutates the members and zips them.
const std::string separator = "====";

std::string unzipped(const Members& members) {
  std::string bytes;
  for (const auto& member : members) bytes += member.second + separator;
  return bytes;
}

std::string zipped(std::string_view bytes) {
  auto members = scipy_members(bytes.contains("coo") ? "coo" : "csr", {}, {}, {});
  for (auto& member : members) {
    member.second = bytes.substr(0, bytes.find(separator));
    bytes.remove_prefix(std::min(bytes.size(), member.second.size() + separator.size()));
  }
  return zip_file(members, false);
}

const Target& target() {
  static const auto csr = scipy_members("csr", {0, 2, 3}, {2, 0, 1}, {1, 5, 2});
  static const std::string banner = "%%MatrixMarket matrix ";
  static const std::map<std::string, Target> targets{
      {"npy",
       {FileFormat::npy,
        {npy_list({1, 2}), npy_file(">f2", "(2, 1, 2)", "abcdefgh", true),
         npy_file("<f8", "(0, 3)", ""), npy_file("<i4", "(2, 1, 2, 2)", std::string(32, 'a'))}}},
      {"idx", {FileFormat::idx, {"\0\0\x08\2\0\0\0\2\0\0\0\1ab"s, "\0\0\x0d\1\0\0\0\1abcd"s}}},
      {"npz", {FileFormat::npz, {zip_file(csr), zip_file({csr[0]}, false)}}},
      {"scipy",
       {FileFormat::npz,
        {unzipped(csr), unzipped(scipy_members("csc", {0, 1, 1, 2}, {1, 0}, {3, 4})),
         unzipped(scipy_members("coo", {1, 0}, {2, 2}, {3, 4}))}}},
      {"delimited",
       {FileFormat::detect,
        {"a,b,c\n1,2.5,x\n3,4e1,\"y\"\"\"\n", "A title\r\n\r\n1,5;2\r\n3;4\r\n", "# a\n 1 2\n3\t4 ",
         ",0,1,2\n0,1.5,2,3\n", "a\nb\na\n",
         "\"a\" \"b\"\n\"1\" 5 1000000001\n\"2\" 4 1000000002\n", "1,-1\n2,5 May 2024\n,\n3,x\n",
         "2001,2002\n1,2\n3,1\n1,2\n3,1\n1,2\n3,1\n1,2\n3,1\n", "\xff\xfe\x31\0\t\0\x32\0"s,
         "1,250\t2\r3\tNA", "sep=;\nx;y\nkg;(m)\n1.234,5;True\nx;y\n2;0\nTotal;1\n"}}},
      {"json_lines",
       {FileFormat::json_lines,
        {"{\"a\":1,\"b\":{\"c\":[1,2.5e3]}}\n\n{\"b\":{\"c\":[true,null]},\"a\":-2}\n",
         "{\"a\":\"x,\\\"\\n\",\"b\":[\"y\",{\"z\":[]}]}\r\n{}"}}},
      {"svmlight", {FileFormat::svmlight, {"# a\n+1 qid:2 1:0.5 3:2 # b\n-1\n2 2:1e3\n"}}},
      {"matrix_market",
       {FileFormat::matrix_market,
        {banner + "coordinate real general\n% a\n2 3 2\n2 1 1.5\n1 3 2\n",
         banner + "coordinate pattern symmetric\n2 2 1\n2 1\n",
         banner + "array integer skew-symmetric\n3 3\n1\n2\n3\n"}}},
      {"challenge",
       {FileFormat::detect,
        {"Data type: sparse\nNumber of features: 4\n====1 2 9\n3 1 7\n",
         "Data type: dense\nNumber of features: 2\n====1 2\n3 4\n"}}}};
  return targets.at(fuzzer::target);
}

ReadOptions options_of(unsigned bits) {
  ReadOptions options;
  options.format = target().format;
  options.first_index = (bits & 1U) != 0 ? 0 : 1;
  if ((bits & 2U) != 0) options.header = (bits & 1U) != 0;
  if ((bits & 4U) != 0) options.label = (bits & 8U) != 0 ? ColumnName("a") : ColumnName(-1);
  if ((bits & 16U) != 0) options.ignore = {0};
  if ((bits & 32U) != 0) options.delimiter = ",; \t"[bits % 4];
  if ((bits & 64U) != 0) options.columns = 3;
  if (bits % 17 == 1) options.quoting = (bits & 1U) != 0;
  if (bits % 19 == 1) options.units_row = true;
  if (bits % 7 == 1) options.column_names = {"b", "a"};
  if (bits % 11 == 1) options.image = ImageShape{2, 1, 2};
  if (bits % 13 == 1) options.channels_last = true;
  return options;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  auto seeds = target().seeds;
  for (auto& seed : seeds) seed.insert(0, 1, '\0');
  fuzzer::add_seeds(seeds);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace io = detail::io;
  if (size == 0) return 0;
  auto options = options_of(data[0]);
  std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  const auto zip = fuzzer::target == "scipy" ? zipped(bytes) : "";
  if (!zip.empty()) bytes = zip;
  try {
    if (fuzzer::target == "challenge") {
      const auto param = bytes.substr(0, bytes.find(separator));
      io::apply_param(io::Text(param), options);
      bytes.remove_prefix(std::min(bytes.size(), param.size() + separator.size()));
    }
    io::TableBuilder<float> builder;
    builder.wants_labels = data[0] < 128;
    builder.wants_features = data[0] % 5 != 4;
    builder.may_lack_columns = data[0] % 3 == 2;
    io::parse_into(builder, bytes, "", options);
    io::add_path_context("", [&] { io::arrange_columns(builder, options); });
    const Index labels = std::ssize(builder.labels);
    if (std::move(builder).features().rows() != labels && labels != 0) std::abort();
  } catch (const FileError&) {
    // Rejecting the input is correct. Any other exception ends the run.
  }
  return 0;
}
