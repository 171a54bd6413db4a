#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "layerwise/core/fields.hpp"

// Plain safetensors files, as other libraries write them.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

struct StoredTensor {
  Fields::Shape shape{};
  std::vector<double> values{};               // row-major
  Fields::Type type = Fields::Type::float32;  // as which it is written
};

using StoredTensors = std::map<std::string, StoredTensor>;

// Returns the tensors of the file `path`, whose types are F64, F32, F16, BF16 or I64. One of
// another type has no values. Throws FileError, without the path, if the file is malformed.
LAYERWISE_ONCE StoredTensors read_tensors(const std::filesystem::path& path);

// Writes `tensors` to `path` atomically. Throws FileError on failure.
LAYERWISE_ONCE void write_tensors(const std::filesystem::path& path, const StoredTensors& tensors);

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io

#ifndef LAYERWISE_COMPILED
#include "layerwise/io/models/tensor_file.ipp"
#endif
