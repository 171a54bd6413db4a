#pragma once

// Matrix multiplication strategies for each family of OpenBLAS kernels.

#include <array>

#include "layerwise/kernels/blas.hpp"
#include "layerwise/kernels/linalg/panel_product.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

inline CBLAS_TRANSPOSE blas_form(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

template <Real T>
void gemm(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep) {
  select_routine<T>(cblas_sgemm, cblas_dgemm)(
      CblasRowMajor, blas_form(a.transposed), blas_form(b.transposed), int(out.rows), int(out.cols),
      int(a.cols()), scale, a.block.data, int(a.block.stride), b.block.data, int(b.block.stride),
      keep, out.data, int(out.stride));
}

template <Real T>
void gemv_by_row(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep) {
  if (keep == 0) fill(out, 0);  // gemv would propagate a stale NaN
  for (Index r = 0; r < out.rows; ++r) {
    select_routine<T>(cblas_sgemv, cblas_dgemv)(
        CblasRowMajor, blas_form(!b.transposed), int(b.block.rows), int(b.block.cols), scale,
        b.block.data, int(b.block.stride), a.block.row(r), 1, keep == 0 ? 1 : keep, out.row(r), 1);
  }
}

// Without small-matrix kernels, the overhead of an OpenBLAS call exceeds a product of a few
// thousand terms.
inline constexpr Index tiny_factor = 256;
inline constexpr Index tiny_product = 4096;

template <Real T>
void multiply_tiny(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep) {
  std::array<T, tiny_factor> storage;
  Block<const T> right = b.block;
  if (b.transposed) {
    const Block<T> transposed_copy{storage.data(), b.rows(), b.cols(), b.cols()};
    copy_transposed(b.block, transposed_copy);
    right = transposed_copy;
  }
  const Index down = a.transposed ? 1 : a.block.stride;
  const Index across = a.transposed ? a.block.stride : 1;
  for_cells(out, [=, left = a.block.data](Cells<T> at) {
    Pack<T> sum(0);
    for (Index k = 0; k < right.rows; ++k) {
      sum += at.load(right.row(k)) * left[at.row * down + k * across];
    }
    at.store(out, keep == 0 ? sum * scale : sum * scale + at(out) * keep);
  });
}

// For OpenBLAS's pre-AVX-512 kernels, which pack the operands of every product.
template <Real T>
void multiply_by_packing(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep) {
  const Index terms = out.rows * round_up(out.cols, Cells<T>::width) * a.cols();
  if (terms <= tiny_product && (!b.transposed || b.rows() * b.cols() <= tiny_factor)) {
    return multiply_tiny(out, a, b, scale, keep);
  }
  if (out.rows <= 4 && !a.transposed) return gemv_by_row(out, a, b, scale, keep);
  const bool is_thin = std::min(out.rows, out.cols) <= 64 && terms > 16 * tiny_product;
  if (is_thin && sizeof(Pack<T>) >= 32) return PanelProduct<T>::multiply(out, a, b, scale, keep);
  if (keep == 0) fill(out, 0);  // several times as fast as OpenBLAS's own loop
  gemm(out, a, b, scale, keep == 0 ? 1 : keep);
}

struct Tile {
  Index rows, cols, depth;
};

inline bool has_small_kernels() { return blas_vector_bytes() == 64; }

// OpenBLAS packs both operands, which takes up to half the time of a thin product. Its AVX-512
// kernels skip packing up to a million multiply-adds, so thin products are split into tiles of that
// size.
inline constexpr Index small_product = 1'000'000;
inline constexpr Index thin_side = 256;

template <Real T>
void gemm_by_tile(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep, Tile tile) {
  for_each_chunk({0, out.cols}, tile.cols, [&](Range cols) {
    for_each_chunk({0, a.cols()}, tile.depth, [&](Range inner) {
      for_each_chunk({0, out.rows}, tile.rows, [&](Range rows) {
        gemm(out.row_range(rows).col_range(cols), a.part(rows, inner), b.part(inner, cols), scale,
             inner.begin == 0 ? keep : T{1});
      });
    });
  });
}

inline Tile plain_tile(Index rows, Index cols, Index depth) {
  // Narrow tiles, to keep the hardware prefetcher out of other threads' columns.
  const Index tile_cols = std::min<Index>(cols, 64);
  if (depth <= 64) return {small_product / (tile_cols * depth) / 6 * 6, tile_cols, depth};
  const Index tile_rows = rows <= 128 ? rows : 96;
  const Index max_depth = std::min<Index>(256, small_product / (tile_rows * tile_cols));
  return {tile_rows, tile_cols, even_chunk_size(depth, max_depth)};
}

// The only fast small kernel for a * b' uses dot products, and is limited to 1,200 results. With
// enough rows it is faster to transpose `a` as well.
template <Real T>
void gemm_by_transposed(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep) {
  constexpr Index strip = 64;
  constexpr Index max_inner = 256;
  const Index depth = a.cols();
  if (out.rows >= 48 && out.cols >= 96) {
    alignas(64) std::array<T, strip * max_inner> storage;
    for_each_chunk({0, out.rows}, strip, [&](Range rows) {
      for_each_chunk({0, depth}, even_chunk_size(depth, max_inner), [&](Range inner) {
        const Block<T> transposed_copy{storage.data(), inner.size(), rows.size(), strip};
        copy_transposed(a.part(rows, inner).block, transposed_copy);
        gemm_by_tile<T>(out.row_range(rows), transposed(transposed_copy),
                        b.part(inner, {0, out.cols}), scale, inner.begin == 0 ? keep : T{1},
                        {strip, 48, max_inner});
      });
    });
  } else if (depth >= 32) {
    const Index rows = std::min(out.rows, round_up(even_chunk_size(out.rows, 32), 4));
    gemm_by_tile(out, a, b, scale, keep,
                 {rows, 1200 / rows / 4 * 4, round_up(even_chunk_size(depth, 832), 16)});
  } else {
    gemm(out, a, b, scale, keep);
  }
}

template <Real T>
void multiply_by_small_kernels(Block<T> out, GemmOperand<T> a, GemmOperand<T> b, T scale, T keep) {
  const Index depth = a.cols();
  if (out.rows == 1 && !a.transposed) {
    gemv_by_row(out, a, b, scale, keep);
  } else if ((out.rows * out.cols <= 1200 && depth <= 800) ||
             std::min({out.rows, out.cols, depth}) > thin_side) {
    gemm(out, a, b, scale, keep);
  } else if (b.transposed && !a.transposed) {
    gemm_by_transposed(out, a, b, scale, keep);
  } else {
    gemm_by_tile(out, a, b, scale, keep, plain_tile(out.rows, out.cols, depth));
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
