#pragma once

#include "layerwise/core/image_shape.hpp"
#include "layerwise/kernels/parallel/transpose.hpp"

// Conversion between the channels-first (CHW) layout of rows and the channels-last (HWC) layout
// used inside a network.

namespace layerwise::inline LAYERWISE_ABI::detail {

// Transposes each row, viewed as a matrix of `height` rows.
template <Real T>
void transpose_each(Block<const T> from, Index height, Block<T> to) {
  const Index width = from.cols / height;
  if (height == 1 || width == 1) return copy(from, to);
  for (Index r = 0; r < from.rows; ++r) {
    copy_transposed(Block<const T>{from.row(r), height, width, width},
                    Block<T>{to.row(r), width, height, height});
  }
}

template <Real T>
void to_channels_last(ConstBlock<T> from, ImageShape image, Block<T> to) {
  transpose_each(from, image.channels, to);
}

template <Real T>
void to_channels_first(ConstBlock<T> from, ImageShape image, Block<T> to) {
  transpose_each(from, image.height * image.width, to);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
