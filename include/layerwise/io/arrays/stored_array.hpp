#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "layerwise/core/rows.hpp"
#include "layerwise/io/arrays/long_double.hpp"
#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

static_assert(std::endian::native == std::endian::little, "files need a little-endian processor");

/// A kind as NumPy names it (b, i, u or f, and S or U for text) and a size in bytes.
struct NumberType {
  char kind = 'f';
  Index size = 4;
  bool big_endian = false;
  bool is_x87 = false;  // of real numbers of 16 bytes, which are otherwise binary128

  /// Whether `float` may lose digits of such numbers.
  bool is_wide() const { return size > (kind == 'f' ? 4 : 2); }
};

/// A view of an array in a file. Its first dimension is the rows; the others are flattened into
/// columns.
struct StoredArray {
  NumberType type;
  std::vector<Index> shape;
  bool column_major = false;
  const char* data = nullptr;
  Index rows = 1;
  Index cols = 1;
  std::vector<Index> chosen{};  // the columns to read, in order; all of them if it is empty
};

/// Empty rows take no space in a file but do in memory, so their count is limited.
inline constexpr Index max_empty_rows = Index{1} << 22;

/// Points `array` at `body`. Throws FileError unless its shape matches that size exactly.
inline void attach(StoredArray& array, std::string_view body) {
  Index needed = array.type.size;
  const bool empty = std::ranges::contains(array.shape, 0);
  for (std::size_t d = 0; d < array.shape.size(); ++d) {
    if (__builtin_mul_overflow(needed, std::max<Index>(array.shape[d], 1), &needed)) {
      throw_file_error({"its header claims more numbers than any file can hold"});
    }
    (d == 0 ? array.rows : array.cols) *= array.shape[d];
  }
  if (empty) needed = 0;
  if (needed != std::ssize(body)) {
    throw_file_error({needed > std::ssize(body) ? "is truncated" : "is too long",
                      ": its header claims ", array.rows, " x ", array.cols, " numbers in ", needed,
                      " bytes, but ", body.size(), " bytes follow"});
  }
  if (empty && array.rows > max_empty_rows) {
    throw_file_error({"its header claims ", array.rows, " empty rows; allowed: ", max_empty_rows});
  }
  array.data = body.data();
  if (array.type.kind == 'f' && array.type.size == 16) {
    array.type.is_x87 = detect_x87(body, array.type.big_endian);
  }
}

struct Half {
  std::uint16_t bits;

  float operator+() const {
    const std::uint32_t magnitude = (bits & 0x7fffU) << 13U;
    const bool finite = (bits & 0x7c00U) != 0x7c00U;
    const bool denormal = (bits & 0x7c00U) == 0;
    const float value = denormal
                            ? static_cast<float>(bits & 0x3ffU) * 0x1p-24F
                            : std::bit_cast<float>(magnitude + ((finite ? 112U : 224U) << 23U));
    return (bits & 0x8000U) != 0 ? -value : value;
  }
};

template <class Stored, Real T>
void convert_from(const char* from, Index count, T* to) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    Stored value;
    std::memcpy(&value, from + i * sizeof(Stored), sizeof(Stored));
    to[i] = static_cast<T>(+value);
  }
}

template <Real T>
using Converter = void (*)(const char*, Index, T*);

/// Returns the function that converts little-endian values of `type` to `T`.
template <Real T>
Converter<T> converter(NumberType type) {
  const bool is_signed = type.kind == 'i';
  if (type.kind == 'f') {
    if (type.size == 2) return convert_from<Half, T>;
    if (type.size == 4) return convert_from<float, T>;
    if (type.size == 8) return convert_from<double, T>;
    if (type.size == 16 && type.is_x87) return convert_from<X87Extended, T>;
    if (type.size == 16) return convert_from<Binary128, T>;
  } else if (is_signed || type.kind == 'u' || type.kind == 'b') {
    switch (type.size) {
      case 1: return is_signed ? convert_from<std::int8_t, T> : convert_from<std::uint8_t, T>;
      case 2: return is_signed ? convert_from<std::int16_t, T> : convert_from<std::uint16_t, T>;
      case 4: return is_signed ? convert_from<std::int32_t, T> : convert_from<std::uint32_t, T>;
      case 8: return is_signed ? convert_from<std::int64_t, T> : convert_from<std::uint64_t, T>;
      default: break;
    }
  }
  throw_file_error({"holds values of type ", excerpt({&type.kind, 1}), " and ", type.size,
                    " bytes; allowed: booleans, integers and real numbers"});
}

/// Gathers the values at `offsets` into `to`, in little-endian order.
template <std::size_t Size>
void gather(const char* from, std::span<const Index> offsets, bool big_endian, char* to) {
  for (const Index offset : offsets) {
    std::array<char, Size> number{};
    std::memcpy(number.data(), from + offset * Size, Size);
    if (big_endian) std::reverse(number.begin(), number.end());
    to = std::copy_n(number.data(), Size, to);
  }
}

/// Returns each column's element offset from the start of its row.
inline std::vector<Index> get_column_offsets(const StoredArray& array) {
  std::vector<Index> offsets(array.cols);
  Index known = 1;
  Index stride = array.rows * array.cols;
  for (auto d = std::ssize(array.shape) - 1; d > 0; --d) {
    stride /= array.shape[d];
    const Index step = array.column_major ? stride : known;
    for (Index i = known; i < known * array.shape[d]; ++i) offsets[i] = offsets[i - known] + step;
    known *= array.shape[d];
  }
  if (array.chosen.empty()) return offsets;
  auto chosen = array.chosen;
  for (Index& column : chosen) column = offsets[column];
  return chosen;
}

/// Converts the selected rows. It may be called from several threads at once.
template <Real T>
void read_rows(const StoredArray& array, Selection selection, Block<T> out) {
  const auto convert = converter<T>(array.type);
  const Index size = array.type.size;
  if (array.cols == 0 || selection.size() == 0) return;
  const Index row_bytes = array.column_major ? size : array.cols * size;
  const bool in_order =
      array.chosen.empty() && !array.column_major && (!array.type.big_endian || size == 1);
  if (in_order && selection.is_range() && out.stride == array.cols) {
    return convert(array.data + selection[0] * row_bytes, selection.size() * array.cols, out.data);
  }
  constexpr std::array gathers{gather<1>, gather<2>, gather<4>, gather<8>, gather<16>};
  const auto arrange = gathers[std::countr_zero(static_cast<unsigned>(size))];
  const auto offsets = in_order ? std::vector<Index>() : get_column_offsets(array);
  std::string arranged(offsets.size() * size, 0);
  for (Index i = 0; i < selection.size(); ++i) {
    const char* row = array.data + selection[i] * row_bytes;
    if (!in_order) arrange(row, offsets, array.type.big_endian, arranged.data());
    convert(in_order ? row : arranged.data(), out.cols, out.row(i));
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
