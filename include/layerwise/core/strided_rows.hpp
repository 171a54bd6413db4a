#pragma once

#include <array>
#include <memory>
#include <tuple>
#include <type_traits>
#include <vector>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/core/rows.hpp"

// Adapts strided arrays of any numeric type to Rows.

namespace layerwise::inline LAYERWISE_ABI::detail {

template <class Stored, Real T>
constexpr bool has_more_digits =
    std::numeric_limits<Stored>::digits > std::numeric_limits<T>::digits;

/// Wraps a strided array of any numeric type, converting to `T` on each read.
template <Real T, class Stored>
[[gnu::noinline]] Rows<T> strided_rows(const Stored* data, Index rows, Index cols, Index row_stride,
                                       Index col_stride, std::shared_ptr<const void> owner = {}) {
  const bool is_contiguous = col_stride == 1 || cols == 1;
  if constexpr (std::same_as<Stored, T>) {
    if (is_contiguous && (row_stride >= cols || rows == 1)) {
      return Rows<T>(Block<const T>{data, rows, cols, std::max(row_stride, cols)}, owner);
    }
  }
  Rows<T> result(rows, cols, [=](Selection selection, Block<T> out) {
    for (Index i = 0; i < selection.size(); ++i) {
      const Stored* row = data + selection[i] * row_stride;
      if (is_contiguous) {
        copy(Block<const Stored>{row, 1, cols, cols}, out.row_range({i, i + 1}));
      } else {
        for (Index c = 0; c < cols; ++c) out(i, c) = static_cast<T>(+row[c * col_stride]);
      }
    }
  });
  result.keep_alive(std::move(owner));
  if constexpr (detail::has_more_digits<Stored, T>) {
    using Wide = std::conditional_t<detail::has_more_digits<Stored, double>, long double, double>;
    result.set_shifter([=](const std::vector<double>& offsets) {
      return Rows<T>(rows, cols, [=](Selection selection, Block<T> out) {
        for (Index i = 0; i < selection.size(); ++i) {
          const Stored* row = data + selection[i] * row_stride;
          for (Index c = 0; c < cols; ++c) out(i, c) = T(Wide(row[c * col_stride]) - offsets[c]);
        }
      });
    });
  }
  return result;
}

LAYERWISE_INSTANCE(Rows<float> strided_rows(const float*, Index, Index, Index, Index,
                                            std::shared_ptr<const void>));
LAYERWISE_INSTANCE(Rows<double> strided_rows(const float*, Index, Index, Index, Index,
                                             std::shared_ptr<const void>));
LAYERWISE_INSTANCE(Rows<float> strided_rows(const double*, Index, Index, Index, Index,
                                            std::shared_ptr<const void>));
LAYERWISE_INSTANCE(Rows<double> strided_rows(const double*, Index, Index, Index, Index,
                                             std::shared_ptr<const void>));

// The shape of a matrix, or of images as (rows, channels, height, width), and its strides.
struct ArrayLayout {
  Index rows = 0;
  ImageShape row_shape{};
  std::array<Index, 4> strides{};

  // Whether a row's values are equally spaced, and so have the stride `get_col_stride()`.
  bool has_flat_rows() const {
    const auto [channels, height, width] = row_shape;
    return (height == 1 || strides[2] == width * get_col_stride()) &&
           (channels == 1 || strides[1] == height * width * get_col_stride());
  }

  Index get_col_stride() const {
    return strides[row_shape.width > 1 ? 3 : (row_shape.height > 1 ? 2 : 1)];
  }
};

// Throws InvalidInput unless an input of `rank` dimensions is a matrix or an array of images.
inline void check_input_rank(std::size_t rank) {
  if (rank == 2 || rank == 4) return;
  throw InvalidInput("the input has ", rank, " dimensions; expected 2, with one example per row, ",
                     "or 4: (images, channels, height, width)");
}

// `get_axis(i)` returns the size and the stride of axis i. Throws InvalidInput for an invalid rank,
// or for colour images that look channels-last.
ArrayLayout read_layout(std::size_t rank, const std::invocable<std::size_t> auto& get_axis) {
  check_input_rank(rank);
  std::array<Index, 4> sizes{1, 1, 1, 1};
  std::array<Index, 4> strides{};
  for (std::size_t axis = 0; axis < rank; ++axis)
    std::tie(sizes[axis], strides[axis]) = get_axis(axis);
  const ImageShape image{sizes[1], sizes[2], sizes[3]};
  if (image.width > 1 && image.looks_channels_last()) {
    throw InvalidInput("the input's images are ", image, "; expected (channels, height, width): ",
                       "pass xt::transpose(x, {0, 3, 1, 2}), or else one image per row");
  }
  return {sizes[0], image, strides};
}

// Wraps a strided matrix or array of images, with one flattened image per row.
template <Real T, class Stored>
Rows<T> array_rows(const Stored* data, const ArrayLayout& layout,
                   std::shared_ptr<const void> owner = {}) {
  const ImageShape image = layout.row_shape;
  if (layout.has_flat_rows()) {
    return strided_rows<T>(data, layout.rows, image.size(), layout.strides[0],
                           layout.get_col_stride(), std::move(owner));
  }
  Rows<T> result(layout.rows, image.size(),
                 [data, image, strides = layout.strides](Selection selection, Block<T> out) {
                   for (Index i = 0; i < selection.size(); ++i) {
                     for (Index line = 0; line < image.channels * image.height; ++line) {
                       const Stored* from = data + selection[i] * strides[0] +
                                            line / image.height * strides[1] +
                                            line % image.height * strides[2];
                       for (Index c = 0; c < image.width; ++c)
                         out(i, line * image.width + c) = static_cast<T>(+from[c * strides[3]]);
                     }
                   }
                 });
  result.keep_alive(std::move(owner));
  return result;
}

template <class Array>
ArrayLayout get_xtensor_layout(const Array& x) {
  return read_layout(x.dimension(), [&](std::size_t axis) {
    return std::pair{Index(*std::next(x.shape().begin(), Index(axis))),
                     Index(*std::next(x.strides().begin(), Index(axis)))};
  });
}

// A std::mdspan over plain memory.
template <class X>
concept StridedSpan = requires(const X& x) {
  requires X::is_always_strided();
  { *x.data_handle() } -> std::convertible_to<double>;
  requires std::is_pointer_v<typename X::data_handle_type>;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
