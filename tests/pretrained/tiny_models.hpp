#pragma once

// Writes model directories whose embeddings can be computed by hand.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "layerwise/io/atomic_file.hpp"

namespace tiny_models {

using Json = nlohmann::json;
using layerwise::write_file;
using std::filesystem::path;

// The protobuf wire format. The field numbers below are those of onnx.proto.

inline std::string encode_varint(std::size_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7U) bytes += char(value | 128U);
  return bytes + char(value);
}

inline std::string encode_field(std::size_t number, std::size_t value) {
  return encode_varint(number << 3U) + encode_varint(value);
}

inline std::string encode_field(std::size_t number, const std::string& bytes) {
  return encode_varint(number << 3U | 2U) + encode_varint(bytes.size()) + bytes;
}

inline constexpr std::size_t float32 = 1;
inline constexpr std::size_t int64 = 7;

inline std::string encode_node(const char* operation, const std::vector<std::string>& inputs,
                               const std::string& output) {
  std::string node;
  for (const auto& input : inputs) node += encode_field(1, input);
  return encode_field(1, node + encode_field(2, output) + encode_field(4, operation));
}

// All its dimensions are dynamic.
inline std::string encode_input(const std::string& name, std::size_t type, int rank) {
  std::string shape;
  for (int axis = 0; axis < rank; ++axis) shape += encode_field(1, std::string());
  const auto tensor = encode_field(1, type) + encode_field(2, shape);
  return encode_field(11, encode_field(1, name) + encode_field(2, encode_field(1, tensor)));
}

inline void write_graph(const path& directory, std::string graph, const std::string& output) {
  const auto type = encode_field(2, encode_field(1, encode_field(1, float32)));
  graph += encode_field(2, "tiny") + encode_field(12, encode_field(1, output) + type);
  std::filesystem::create_directories(directory / "onnx");
  write_file(directory / "onnx/model.onnx",
             encode_field(1, 8) + encode_field(8, encode_field(2, 17)) + encode_field(7, graph));
}

inline const std::vector<std::string> tokens{"[UNK]", "[CLS]", "[SEP]", "cafe", "play",
                                             "##ing", "!",     "東",    "red",  "blue"};

inline Json make_word_piece_config() {
  auto config = Json::parse(R"({
    "added_tokens": [{"id": 2, "content": "[SEP]"}],
    "normalizer": {"type": "BertNormalizer", "strip_accents": null, "lowercase": true},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {
      "type": "TemplateProcessing",
      "single": [{"SpecialToken": {"id": "[CLS]"}}, {"Sequence": {}}, {"SpecialToken": {"id": "[SEP]"}}],
      "special_tokens": {"[CLS]": {"ids": [1]}, "[SEP]": {"ids": [2]}}},
    "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
              "max_input_chars_per_word": 100}})");
  for (std::size_t id = 0; id < tokens.size(); ++id) config["model"]["vocab"][tokens[id]] = id;
  return config;
}

// A token's state is its one-hot vector, so a text's embedding is the frequency of each token. A
// sequence has at most 6 tokens. The result is wrong if the inputs are bound by position.
inline path write_text_model(const path& directory) {
  const std::size_t size = tokens.size();
  std::vector<float> table(size * size);
  for (std::size_t id = 0; id < size; ++id) table[id * size + id] = 1;
  const std::string bytes(reinterpret_cast<const char*>(table.data()),
                          table.size() * sizeof(float));
  write_graph(
      directory,
      encode_input("token_type_ids", int64, 2) + encode_input("input_ids", int64, 2) +
          encode_input("attention_mask", int64, 2) +
          encode_field(5, encode_field(1, size) + encode_field(1, size) + encode_field(2, float32) +
                              encode_field(8, "table") + encode_field(9, bytes)) +
          encode_node("Mul", {"input_ids", "attention_mask"}, "masked") +
          encode_node("Add", {"masked", "token_type_ids"}, "ids") +
          encode_node("Gather", {"table", "ids"}, "token_embeddings"),
      "token_embeddings");
  write_file(directory / "tokenizer.json", make_word_piece_config().dump());
  write_file(directory / "sentence_bert_config.json", R"({"max_seq_length": 6})");
  write_file(directory / "modules.json", R"([{"type": "models.Pooling", "path": "1_Pooling"}])");
  std::filesystem::create_directory(directory / "1_Pooling");
  write_file(directory / "1_Pooling/config.json", R"({"pooling_mode_mean_tokens": true})");
  return directory;
}

// The embedding is the preprocessed image, of 3 x 4 x 4 values.
inline path write_image_model(const path& directory) {
  write_graph(directory,
              encode_input("pixel_values", float32, 4) +
                  encode_node("Flatten", {"pixel_values"}, "image_embeds"),
              "image_embeds");
  write_file(directory / "preprocessor_config.json", R"({
    "size": {"shortest_edge": 8}, "do_center_crop": true, "crop_size": 4, "resample": 3,
    "rescale_factor": 0.5, "image_mean": [1, 2, 3], "image_std": [1, 2, 4]})");
  return directory;
}

}  // namespace tiny_models
