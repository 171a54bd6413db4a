#pragma once

// Helpers for the library's own GEMM kernels, which pack the right operand into narrow panels that
// fit in L1 cache.

#include <cstring>

#include "layerwise/kernels/linalg/gemm_operand.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the length of near-equal chunks of `size`, each at most `max_length`.
inline Index even_chunk_size(Index size, Index max_length) {
  return divide_up(size, divide_up(size, max_length));
}

// Copies `from` to the top left of the panel `to`, which is `Width` wide, and zero-pads the
// columns.
template <Index Width, Real T>
void pack_panel(GemmOperand<T> from, Block<T> to) {
  const auto corner = to.top(from.rows()).col_range({0, from.cols()});
  if (from.transposed) {
    copy_transposed(from.block, corner);
  } else if (from.cols() == Width) {
    for (Index r = 0; r < corner.rows; ++r)
      std::memcpy(to.row(r), from.block.row(r), Width * sizeof(T));
  } else {
    for_cells(corner, [=](Cells<T> at) { at.store(corner, at(from.block)); });
  }
  if (from.cols() < to.cols) fill(to.top(from.rows()).col_range({from.cols(), to.cols}), 0);
}

// Prefetches `rows` of `block`, which are too short for the hardware prefetcher.
template <Real T>
void prefetch(Block<const T> block, Range rows) {
  for (Index r = rows.begin; r < std::min(rows.end, block.rows); ++r) {
    for (Index c = 0; c < block.cols; c += 64 / sizeof(T)) __builtin_prefetch(&block(r, c), 0, 2);
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
