#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/io/models/save.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

// `prepare` receives the model name in the file, and returns the name of the model that `describe`
// lists.
LAYERWISE_ONCE void load_model(const Path& path,
                               FunctionRef<std::string(const std::string&)> prepare,
                               const Describe& describe);

inline void load_model(const Path& path, const std::string& name, const Describe& describe) {
  load_model(path, [&](const std::string&) { return name; }, describe);
}

template <Saveable Model>
void load_over(Model& model, const Path& path) {
  load_model(path, model.name(), [&](Fields& fields) { model.describe_all(fields); });
}

}  // namespace detail::io

/// Returns the model that `save` wrote to `path`. Throws FileError if the file is corrupt, or holds
/// another type.
///
/// The checksum is not a signature, so before allocating, `load` checks every value against its
/// range, and every shape against the model and the file size. The header is limited to 10 MB.
template <Saveable Model>
  requires std::default_initializable<Model>
Model load(const std::filesystem::path& path) {
  Model model{};
  detail::io::load_over(model, path);
  return model;
}

/// As above, for an AnyLayer or an AnyStack whose layers are among `Kind` and `Kinds`.
template <Saveable Model, class Kind, class... Kinds>
Model load(const std::filesystem::path& path) {
  std::optional<Model> model;
  const auto prepare = [&](const std::string& name) {
    return model.emplace(Model::template named<Kind, Kinds...>(name)).name();
  };
  detail::io::load_model(path, prepare, [&](Fields& fields) { model->describe_all(fields); });
  return std::move(*model);
}

/// Returns `options`, extended so that a file's columns are read to match the model saved at
/// `path`.
LAYERWISE_ONCE ReadOptions reading_for(const std::filesystem::path& path, ReadOptions options = {});

/// As `load`, for a model that has no default constructor. On failure `model` is unchanged.
template <Saveable Model>
  requires std::copyable<Model>
void load_into(Model& model, const std::filesystem::path& path) {
  Model loaded = model;
  detail::io::load_over(loaded, path);
  model = std::move(loaded);
}

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/io/models/load.ipp"
#endif
