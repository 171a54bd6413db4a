#pragma once

#include <bit>
#include <string_view>

#include "layerwise/io/arrays/stored_array.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline bool is_idx(std::string_view bytes) {
  return bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0 && bytes[2] >= 8 && bytes[2] <= 14;
}

inline NumberType idx_type(int code) {
  switch (code) {
    case 0x08: return {'u', 1, true};
    case 0x09: return {'i', 1, true};
    case 0x0b: return {'i', 2, true};
    case 0x0c: return {'i', 4, true};
    case 0x0d: return {'f', 4, true};
    case 0x0e: return {'f', 8, true};
    default: throw_file_error({"has the IDX type code ", code, "; allowed: 8, 9, 11 to 14"});
  }
}

/// MNIST's format: two zeros, a type, the number of dimensions, then their sizes, all big-endian.
inline StoredArray parse_idx(std::string_view bytes) {
  if (!is_idx(bytes)) throw_file_error({"does not start as an IDX file does"});
  StoredArray array;
  array.type = idx_type(bytes[2]);
  const std::size_t end = 4 + 4 * std::size_t{static_cast<unsigned char>(bytes[3])};
  if (bytes.size() < end) throw_file_error({"is truncated inside its header"});
  for (std::size_t at = 4; at < end; at += 4) {
    std::uint32_t size = 0;
    std::memcpy(&size, &bytes[at], 4);
    array.shape.push_back(std::byteswap(size));
  }
  attach(array, bytes.substr(end));
  return array;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
