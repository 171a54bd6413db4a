#include <stb_image_write.h>

#include <fstream>

#include "layerwise/datasets.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/pretrained.hpp"
#include "layerwise/pretrained/tokenizer/tokenizer.hpp"
#include "layerwise/stack.hpp"
#include "pretrained/tiny_models.hpp"
#include "support.hpp"

namespace encoder_pretrained {

using namespace layerwise;
using namespace support;
using namespace tiny_models;
using detail::pretrained::SubwordTokenizer;
using detail::pretrained::TokenIds;
namespace fs = std::filesystem;

struct Models : Scratch {
  path text_model = write_text_model(*this / "text");
  path image_model = write_image_model(*this / "image");
  Index encoded_count = 0;
  Index chunked_count = 0;
  EncoderSettings settings{CacheDirectory(*this / "cache"), [this](const EncoderProgress& status) {
                             ++encoded_count;
                             chunked_count = status.chunked_count;
                           }};

  Models() { setenv("XDG_CACHE_HOME", (*this / "default_cache").c_str(), 1); }

  Matrix<float> embed(const std::vector<std::string>& texts) const {
    return open_encoder(text_model, false, settings)
        ->embed_texts(std::ssize(texts), [&](Index row) { return texts[row]; });
  }

  // Writes a 32 x 16 image whose channels are 4 x, 4 y and `blue`.
  path write_gradient(const std::string& name, int blue) const {
    std::vector<unsigned char> samples;
    for (int i = 0; i < 32 * 16; ++i)
      samples.append_range(std::array{i % 32 * 4, i / 32 * 4, blue});
    fs::create_directories((*this / name).parent_path());
    stbi_write_png((*this / name).c_str(), 32, 16, 3, samples.data(), 0);
    return *this / name;
  }
};

TEST_CASE("WordPiece handles case, accents, punctuation, ideographs, emoji and added tokens") {
  const SubwordTokenizer tokenizer(make_word_piece_config());
  CHECK(tokenizer.tokenize("CAF\u00C9\tPlay\u200Bing!") == TokenIds{3, 4, 5, 6});
  CHECK(tokenizer.tokenize("red東京 😀 playx") == TokenIds{8, 7, 0, 0, 0});
  CHECK(tokenizer.tokenize("red[SEP]blue \xFF") == TokenIds{8, 2, 9});
  CHECK(tokenizer.tokenize("").empty());
}

TEST_CASE("Unigram finds the most probable segmentation, after the character map") {
  auto config = Json::parse(R"({
    "added_tokens": [], "post_processor": null, "normalizer": {"type": "Precompiled"},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
      {"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁"}]},
    "model": {"unk_id": 0, "vocab": [
      ["<unk>", 0], ["▁", -1], ["▁ab", -2], ["c", -9], ["▁a", -3], ["bc", -3]]}})");
  // The trie's size in bytes, a trie with the one key "A", and its replacement "a".
  std::vector<std::uint32_t> words(1 + 512);
  words[0] = 512 * 4;
  words[1] = 256U << 10U;
  words[1 + (256U ^ 'A')] = ((256U ^ 'A' ^ 1U) << 10U) | 256U | 'A';
  words[2] = 1U << 31U;
  words.push_back('a');
  char* base64 = g_base64_encode(reinterpret_cast<guchar*>(words.data()), 4 * words.size());
  config["normalizer"]["precompiled_charsmap"] = base64;
  g_free(base64);
  // The longest match would give ▁ab, c.
  CHECK(SubwordTokenizer(config).tokenize("Abc  ab 😀😀c") == TokenIds{4, 5, 2, 1, 0, 3});
}

TEST_CASE_FIXTURE(Models, "text is pooled as the model's files say, and long text in chunks") {
  const auto actual = embed({"red blue", "", "red red red red blue blue blue cafe", "red red"});
  const Matrix<float> expected{{0, 3, 3, 0, 0, 0, 0, 0, 3, 3},
                               {0, 6, 6, 0, 0, 0, 0, 0, 0, 0},
                               {0, 2, 2, 1, 0, 0, 0, 0, 4, 3},
                               {0, 3, 3, 0, 0, 0, 0, 0, 6, 0}};
  CHECK(largest_difference(actual, expected / 12) < 1e-6);
  CHECK(chunked_count == 1);

  write_file(text_model / "1_Pooling/config.json", R"({"pooling_mode": "cls"})");
  CHECK(embed({"red blue"})(0, 1) == 1);
  fs::remove(text_model / "modules.json");
  CHECK(embed({"red blue"})(0, 8) == doctest::Approx(0.5));
}

TEST_CASE_FIXTURE(Models, "an image is resized by its shorter side, cropped and normalised") {
  const auto encoder = open_encoder(image_model, false, settings);
  const auto actual = encoder->embed_image_files(std::array{write_gradient("a.png", 70)});
  // Halving gives 16 x 8 pixels, and pixel i is centred at 2 i + 0.5. The crop starts at (6, 2).
  auto expected = empty_matrix<float>(1, 48);
  for (Index i = 0; i < 16; ++i) {
    const Index x = 6 + i % 4;
    const Index y = 2 + i / 4;
    expected(0, i) = float(8 * x + 2) / 2 - 1;
    expected(0, 16 + i) = (float(8 * y + 2) / 2 - 2) / 2;
    expected(0, 32 + i) = (70.0F / 2 - 3) / 4;
  }
  CHECK(largest_difference(actual, expected) < 1e-5);

  const Rows<float> grey(Matrix<float>{{10, 10, 10, 10}});
  CHECK(encoder->embed_pixels(grey, {1, 2, 2})(0, 47) == doctest::Approx(0.5));
  CHECK_THROWS_CONTAINING(InvalidInput, "needs 0 to 255",
                          encoder->embed_pixels(Rows<float>(Matrix<float>{{-3}}), {1, 1, 1}));
  write_file(*this / "b.png", "\x89PNG\r\n\x1a\n");
  const std::array files{write_gradient("c.png", 0), *this / "b.png"};
  encoded_count = 0;
  CHECK_THROWS_CONTAINING(FileError, "b.png", encoder->embed_image_files(files));
  CHECK(encoded_count == 0);
}

TEST_CASE_FIXTURE(Models, "each distinct row is encoded once, even after an interruption") {
  const std::vector<std::string> texts{"red", "blue blue", "red", "cafe cafe cafe"};
  const auto count_rows = std::exchange(settings.on_progress, [](auto&) { throw Error("stop"); });
  CHECK_THROWS_CONTAINING(Error, "stop", embed({texts[1]}));
  settings.on_progress = count_rows;
  const auto expected = embed(texts);
  CHECK(encoded_count == 2);
  CHECK(largest_difference(embed(texts), expected) == 0);
  CHECK(encoded_count == 2);

  CHECK(fs::status(*this / "cache").permissions() == fs::perms::owner_all);
  for (const auto& file : settings.cache.list_files()) {
    CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    std::fstream(file, std::ios::in | std::ios::out).seekp(20) << "damage";
  }
  CHECK(largest_difference(embed(texts), expected) == 0);
  CHECK(encoded_count == 4);  // the first record of each of two files
}

TEST_CASE_FIXTURE(Models, "the cache has a size limit, can be cleared, and may be unwritable") {
  settings.cache = CacheDirectory(*this / "cache", 2000);
  std::vector<std::string> texts;
  for (int row = 0; row < 100; ++row) texts.push_back(text("red ", row));
  embed(texts);
  std::uintmax_t total_bytes = 0;
  for (const auto& file : settings.cache.list_files()) total_bytes += fs::file_size(file);
  CHECK((total_bytes > 1000 && total_bytes <= 2000));
  write_file(*this / "cache/notes.txt", "kept");
  CHECK(settings.cache.clear() > 0);
  CHECK(std::distance(fs::directory_iterator(*this / "cache"), {}) == 1);

  settings.cache = CacheDirectory(*this / "cache/notes.txt/below");
  CHECK(embed({"red blue"})(0, 8) == 0.25);
}

TEST_CASE_FIXTURE(Models, "a missing, damaged or unsupported file is refused by name") {
  CHECK_THROWS_CONTAINING(FileError, "absent is missing", open_encoder(*this / "absent"));
  CHECK_THROWS_CONTAINING(FileError, "model_quantized.onnx", open_encoder(text_model, true));
  const auto check_refused = [&](const char* name, const std::string& bytes, const char* words) {
    write_file(write_text_model(text_model) / name, bytes);
    CHECK_THROWS_CONTAINING(FileError, words, open_encoder(text_model));
  };
  auto config = make_word_piece_config();
  config["model"]["type"] = "BPE";
  check_refused("tokenizer.json", config.dump(), "tokenizer.json: the tokenizer 'BPE' is not");
  check_refused("tokenizer.json", "{\"model\": ", "tokenizer.json: is damaged");
  check_refused("onnx/model.onnx", "truncated", "model.onnx: is damaged");
  check_refused("1_Pooling/config.json", R"({"pooling_mode_lasttoken": true})", "'lasttoken'");
  check_refused("modules.json", R"([{"type": "models.Dense"}])", "'Dense' is not supported");
}

TEST_CASE_FIXTURE(Models, "the layer composes, and a saved stack detects a changed encoder") {
  const auto x = make_text_rows({"red red", "blue", "red", "blue blue!"});
  Stack stack{PretrainedEncoder({.directory = text_model}, settings),
              TransductivePCA{{.components = 1}}};
  const Matrix<float> features = stack.fit(x).adapt(x).transform(x);
  CHECK(features(0, 0) * features(2, 0) > 0);
  CHECK(features(0, 0) * features(1, 0) < 0);
  CHECK(encoded_count == 4);
  save(stack, *this / "model");
  CHECK(largest_difference(load<decltype(stack)>(*this / "model").transform(x), features) == 0);

  const auto images = make_image_rows({write_gradient("a.png", 0)});
  CHECK(PretrainedEncoder({.directory = image_model}).fit_transform(images).size() == 48);
  CHECK_THROWS_CONTAINING(InvalidInput, "takes text, but the input is images", stack.fit(images));
  CHECK_THROWS_CONTAINING(InvalidInput, "make_text_rows", stack.fit(normal_matrix(3, 3)));
  write_file(text_model / "sentence_bert_config.json", R"({"max_seq_length": 7})");
  CHECK_THROWS_CONTAINING(FileError, "is not the encoder", load<decltype(stack)>(*this / "model"));
}

TEST_CASE_FIXTURE(Models, "a Coding embeds a table's text beside its other columns") {
  const auto encoder = open_encoder(text_model, false, settings);
  const auto table = *this / "rows.csv";
  write_file(table, "size,note\n7,red blue\n8,blue blue\n9,red red\n5,red cafe\n");
  const ReadOptions options{.text = {"note"}};
  const auto raw = materialize(Coding(encoder, EmbeddingMode::raw).fit({table}, options)[0].rows);
  CHECK(raw.shape(1) == tokens.size() + 1);
  CHECK(raw(1, 9) == 0.5);
  CHECK(raw(1, 10) == 8);

  Coding coding(encoder);
  const auto rows = materialize(coding.fit({table}, options)[0].rows);
  CHECK(coding.feature_names().size() == rows.shape(1));
  CHECK(coding.feature_names().at(10) == "topic 0");
  save(PCA{}.fit(rows), *this / "model", coding);
  auto loaded = Coding::load(*this / "model");
  CHECK_THROWS_CONTAINING(NotFitted, "attach_encoder", loaded.read(table));
  CHECK_THROWS_CONTAINING(FileError, "hash", loaded.attach_encoder(open_encoder(image_model)));
  loaded.attach_encoder(reopen_encoder(*loaded.get_encoder_identity(), settings));
  write_file(table, "note,size\nred red,9\n");
  CHECK(largest_difference(materialize(loaded.read(table).rows), xt::view(rows, xt::range(2, 3))) <
        1e-5);
  CHECK(encoded_count == 4);
}

TEST_CASE_FIXTURE(Models, "a Coding embeds directories and arrays of images, and no other input") {
  const auto encoder = open_encoder(image_model, false, settings);
  const auto photos = write_gradient("photos/a.png", 70).parent_path();
  Coding coding(encoder);
  CHECK(materialize(coding.fit({photos})[0].rows)(0, 47) == 8);
  CHECK(coding.read(write_gradient("new.png", 6)).rows.cols() == 48);
  const auto table = *this / "pixels.csv";
  write_file(table, "1,1,1,1\n0,0,0.5,0\n");
  CHECK_THROWS_CONTAINING(FileError, "option `image`", coding.fit({table}));
  const auto pixels = coding.fit({table}, {.image = ImageShape{1, 2, 2}})[0];
  CHECK(materialize(pixels.rows)(0, 0) == 255.0 / 2 - 1);

  CHECK_THROWS_CONTAINING(FileError, "takes text, but the input is images",
                          Coding(open_encoder(text_model)).fit({photos}));
  write_file(table, "note\nred blue\nred red\n");
  CHECK_THROWS_CONTAINING(FileError, "takes images, but the input is text",
                          coding.fit({table}, {.text = {"note"}}));
}

}  // namespace encoder_pretrained
