#pragma once

#include <format>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/io/input_file.hpp"
#include "layerwise/pretrained/content_hash.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

using Json = nlohmann::json;
using io::Path;
using io::throw_file_error;

// Returns `object[key]`, or `fallback` if that is absent or null.
template <std::copyable Type>
Type get_or(const Json& object, const char* key, const Type& fallback) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? fallback : found->get<Type>();
}

[[noreturn]] inline void throw_unsupported(const char* what, std::string_view name,
                                           const char* supported) {
  throw_file_error(
      {"the ", what, " ", io::excerpt(name, 80), " is not supported; supported: ", supported});
}

// The files of a model's directory, in the layout of a Hugging Face repository.
class ModelFiles {
 public:
  ModelFiles(const Path& directory, bool fast) : is_fast_(fast) {
    std::error_code absent;
    if (!std::filesystem::is_directory(directory, absent)) {
      throw_file_error({"the encoder ", directory.native(), " is missing: it is not a directory"});
    }
    directory_ = std::filesystem::canonical(directory);
    const auto names = fast ? std::vector<std::string>{"model_fast.onnx", "model_quantized.onnx"}
                            : std::vector<std::string>{"model.onnx"};
    for (const auto& name : names) {
      for (const auto& candidate : {"onnx/" + name, name}) {
        if (graph_name_.empty() && has_file(candidate)) graph_name_ = candidate;
      }
    }
    if (!graph_name_.empty()) return;
    throw_file_error({"the encoder ", directory.native(), " has no onnx/", names[0],
                      fast ? " or onnx/model_quantized.onnx, which the option `fast` needs" : ""});
  }

  const Path& get_directory() const { return directory_; }
  Path get_graph_path() const { return directory_ / graph_name_; }
  bool is_fast() const { return is_fast_; }

  bool has_file(const std::string& name) const {
    std::error_code absent;
    return std::filesystem::is_regular_file(directory_ / name, absent);
  }

  // Calls `visit` on the contents of the JSON file `name`. Any error names the file.
  void visit_json(const std::string& name, FunctionRef<void(const Json&)> visit) const {
    io::add_path_context(directory_ / name, [&] {
      try {
        visit(Json::parse(io::read_file(directory_ / name).bytes));
      } catch (const Json::exception& error) {
        throw_file_error({"is damaged: ", std::string_view(error.what()).substr(0, 200)});
      }
    });
  }

  void visit_optional_json(const std::string& name, FunctionRef<void(const Json&)> visit) const {
    if (has_file(name)) visit_json(name, visit);
  }

  // Returns a hash of every file that affects the embeddings, in hexadecimal.
  std::string compute_hash() const {
    std::vector<std::string> names{graph_name_,
                                   graph_name_ + "_data",
                                   graph_name_ + ".data",
                                   "config.json",
                                   "config_sentence_transformers.json",
                                   "modules.json",
                                   "preprocessor_config.json",
                                   "sentence_bert_config.json",
                                   "tokenizer.json",
                                   "tokenizer_config.json"};
    visit_optional_json("modules.json", [&](const Json& modules) {
      for (const Json& module : modules) {
        if (get_module_type(module) == "Pooling") names.push_back(get_config_name(module));
      }
    });
    ContentHash hash;
    for (const auto& name : names) {
      if (!has_file(name)) continue;
      hash.add(name);
      io::add_path_context(directory_ / name, [&] { add_file(directory_ / name, hash); });
    }
    return std::format("{:016x}{:016x}", hash.high, hash.low);
  }

  // Returns the class name of an entry of modules.json, without its Python package.
  static std::string get_module_type(const Json& module) {
    const auto type = module.at("type").get<std::string>();
    return type.substr(type.rfind('.') + 1);
  }

  static std::string get_config_name(const Json& module) {
    const auto path = module.at("path").get<std::string>();
    if (path.empty() || path.contains('/') || path.starts_with('.')) {
      throw_file_error({"the module path ", io::excerpt(path), " is not a subdirectory's name"});
    }
    return path + "/config.json";
  }

 private:
  static void add_file(const Path& path, ContentHash& hash) {
    constexpr Index chunk_bytes = Index{1} << 18;
    const io::InputFile file(path);
    std::string chunk;
    for_each_chunk({0, file.size()}, chunk_bytes, [&](Range bytes) {
      chunk.resize(bytes.size());
      file.read_at(bytes.begin, chunk.data(), bytes.size());
      hash.add(chunk);
    });
  }

  Path directory_;
  std::string graph_name_;
  bool is_fast_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
