#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "layerwise/io/arrays/stored_array.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Returns the text after `key` in the header, which is a Python dictionary literal.
inline std::string_view npy_value(std::string_view header, std::string_view key) {
  const auto start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) throw_file_error({"its .npy header has no '", key, "'"});
  return header.substr(start);
}

inline NumberType npy_type(std::string_view value) {
  if (value.starts_with('['))
    throw_file_error({"holds a structured array; allowed: one type of number"});
  const auto name = value.substr(1, value.find(value[0], 1) - 1);
  if (name.starts_with("|O"))
    throw_file_error({"holds Python objects; allowed: one type of number"});
  int size = 0;
  const char* end = name.data() + name.size();
  if (name.size() < 3 || !std::string_view("<>|=").contains(name[0]) ||
      std::from_chars(name.data() + 2, end, size).ptr != end || size <= 0) {
    throw_file_error(
        {"holds values of type ", excerpt(name), "; allowed: booleans, integers and reals"});
  }
  if (name[1] == 'c') throw_file_error({"holds complex numbers; allowed: real ones"});
  return {name[1], name[1] == 'U' ? Index{4} * size : size, name[0] == '>'};
}

inline std::vector<Index> npy_shape(std::string_view value) {
  constexpr std::size_t max_dimensions = 64;
  const auto close = value.find(')');
  std::vector<Index> shape;
  bool valid = value.starts_with('(') && close != std::string_view::npos;
  // Python 2 wrote an L after each size.
  for (std::size_t at = 1; valid && (at = value.find_first_not_of(" ,L", at)) < close;) {
    Index size = -1;
    at = std::from_chars(&value[at], &value[close], size).ptr - value.data();
    shape.push_back(size);
    valid = size >= 0 && shape.size() <= max_dimensions;
  }
  if (!valid)
    throw_file_error({"its .npy header has the shape ", excerpt(value), ", which is not valid"});
  return shape;
}

inline StoredArray parse_npy(std::string_view bytes) {
  if (!bytes.starts_with(npy_magic)) throw_file_error({"does not start as a .npy file does"});
  if (bytes.size() < 12) throw_file_error({"is truncated inside its header"});
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3)
    throw_file_error({"has .npy version ", version, "; allowed: 1 to 3"});
  const std::size_t start = version == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  if (length > bytes.size() - start) throw_file_error({"is truncated inside its header"});

  const auto header = bytes.substr(start, length);
  StoredArray array;
  array.type = npy_type(npy_value(header, "descr"));
  array.shape = npy_shape(npy_value(header, "shape"));
  const auto order = npy_value(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    throw_file_error({"its .npy header has the order ", excerpt(order), "; allowed: True, False"});
  }
  array.column_major = order.starts_with("True");
  attach(array, bytes.substr(start + length));
  return array;
}

/// Returns the .npy header of a row-major matrix.
inline std::string npy_header(Index number_size, Index rows, Index cols) {
  constexpr std::size_t whole = 128;
  std::string header(npy_magic);
  header += {1, 0, whole - 10, 0};
  header +=
      messages::concatenate({"{'descr': '<f", number_size, "', 'fortran_order': False, 'shape': (",
                             rows, ", ", cols, "), }"});
  header.resize(whole - 1, ' ');
  return header + '\n';
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
