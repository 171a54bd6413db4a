#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "layerwise/core/fields.hpp"
#include "layerwise/io/options.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// What `save` and `load` accept: every layer and stack. `describe_all` must change the model only
/// when `fields.loads()`.
template <class Model>
concept Saveable = requires(Model& model, Fields& fields) {
  { std::as_const(model).name() } -> std::convertible_to<std::string>;
  model.describe_all(fields);
};

namespace detail::io {

using Describe = std::function<void(Fields&)>;

/// The key prefix of a Coding that is saved with a model.
inline constexpr std::string_view coding_group = "layerwise:coding";

LAYERWISE_ONCE void save_model(const Path& path, const std::string& name, const Describe& describe,
                               const Columns* columns = nullptr);

}  // namespace detail::io

/// Saves a layer or a stack to `path` atomically, as one safetensors file. Throws FileError on
/// failure.
template <Saveable Model>
void save(const Model& model, const std::filesystem::path& path) {
  detail::io::save_model(path, model.name(),
                         [&](Fields& fields) { const_cast<Model&>(model).describe_all(fields); });
}

/// As above, and also saves `columns`, so that `reading_for` can match later files to them.
template <Saveable Model>
void save(const Model& model, const std::filesystem::path& path, const Columns& columns) {
  detail::io::save_model(
      path, model.name(), [&](Fields& fields) { const_cast<Model&>(model).describe_all(fields); },
      &columns);
}

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/io/models/save.ipp"
#endif
