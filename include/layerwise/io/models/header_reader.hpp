#pragma once

#include <cstring>

#include "layerwise/io/input_file.hpp"
#include "layerwise/io/models/safetensors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

// Returns the length and the header of a safetensors file.
inline std::string read_header_bytes(const InputFile& file) {
  std::string bytes(std::min<Index>(file.size(), 9), 0);
  file.read_at(0, bytes.data(), std::ssize(bytes));
  if (bytes.size() < 9) throw_file_error({"is truncated: it has only ", bytes.size(), " bytes"});
  Index length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  if (bytes[8] != '{' || length < 2 || length > max_header_size) throw_invalid_header();
  if (length + 8 > file.size()) throw_file_error({"is truncated inside its header"});
  bytes.resize(length + 8);
  file.read_at(0, bytes.data(), length + 8);
  return bytes;
}

// Tensors must not overlap, or a small file could cause a large allocation.
inline void check_tensor_ranges(const SafetensorsHeader& header, Index start, Index file_size) {
  std::map<Index, Index> byte_ranges;
  for (const auto& [name, entry] : header.tensors) {
    if (entry.bytes.size() > 0 && !byte_ranges.emplace(entry.bytes.begin, entry.bytes.end).second) {
      throw_invalid_header();
    }
  }
  Index size = 0;
  for (const auto& [begin, end] : byte_ranges) {
    if (std::exchange(size, end) != begin) throw_invalid_header();
  }
  if (start + size != file_size) {
    throw_file_error({start + size > file_size ? "is truncated" : "was altered after it was saved",
                      ": it has ", file_size, " bytes, and its header describes ", start + size});
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
