#pragma once

#include <atomic>

#include "layerwise/kernels/blas.hpp"
#include "layerwise/kernels/linalg/lapack.hpp"
#include "layerwise/kernels/linalg/product.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Cholesky factorisation: replaces the lower triangle of a = L L' with L. Returns false if `a` is
// not positive definite.
template <Real T>
bool factor_in_place(Block<T> a) {
  const SerialBlas serial;
  int info = 0;
  lapack::potrf('U', int(a.rows), a.data, int(a.stride), info);
  return info == 0;
}

// Replaces the lower triangle of a = L L' with the inverse of L.
template <Real T>
bool invert_root(Block<T> a) {
  if (!factor_in_place(a)) return false;
  const SerialBlas serial;
  int info = 0;
  lapack::trtri('U', 'N', int(a.rows), a.data, int(a.stride), info);
  return info == 0;
}

// Replaces each row b of `sides` with the solution x of a x = b. It overwrites the lower triangle
// of `a`.
template <Real T>
[[nodiscard]] bool solve_positive_definite(Block<T> a, Block<T> sides) {
  if (!factor_in_place(a)) return false;
  const SerialBlas serial;
  int info = 0;
  lapack::potrs('U', int(a.rows), int(sides.rows), a.data, int(a.stride), sides.data,
                int(sides.stride), info);
  return info == 0;
}

// Moves columns `cols` of the pivot rows from the lower triangle to `taken`, leaving zeros. The
// diagonal block is taken as -I, so that one product performs the whole sweep.
template <Real T>
void take_pivot_rows(Block<T> a, Range pivots, Range cols, Block<T> taken) {
  for (Index c = cols.begin; c < cols.end; ++c) {
    const bool own = c >= pivots.begin && c < pivots.end;
    for (Index r = pivots.begin; r < pivots.end; ++r) {
      const T value = std::exchange(a(std::max(r, c), std::min(r, c)), T{0});
      taken(c, r - pivots.begin) = own ? -T(r == c) : value;
    }
  }
}

// Block Gauss-Jordan elimination (the sweep operator). It has LAPACK's operation count, nearly all
// in parallel matrix products. The lower triangle ends as the negated inverse.
template <Real T>
bool sweep_in_parallel(Block<T> a) {
  constexpr Index block = 192;
  const Index n = a.rows;
  const Index strips = divide_up(n, block);
  Buffer<T> root;
  Buffer<T> taken;
  Buffer<T> scaled;
  for (Index first = 0; first < n; first += block) {
    const Range pivots{first, std::min(n, first + block)};
    const Index size = pivots.size();
    const auto inverse_root = root.resize(size, size);
    fill(inverse_root, 0);
    for (Index r = 0; r < size; ++r) std::copy_n(&a(first + r, first), r + 1, inverse_root.row(r));
    if (!invert_root(inverse_root)) return false;
    const auto columns = taken.resize(n, size);
    const auto v = scaled.resize(n, size);
    std::atomic<Index> strips_left = strips;
    run_team(team_size(double(n) * double(n * size) / 2, strips), [&](const Worker& worker) {
      const Range local_range = worker.share(n, block);
      take_pivot_rows(a, pivots, local_range, columns);
      multiply(v.row_range(local_range), columns.row_range(local_range), transposed(inverse_root));
      worker.wait();
      const SerialBlas serial;
      for (Index strip = --strips_left; strip >= 0; strip = --strips_left) {  // the longest first
        const Range rows{strip * block, std::min(n, (strip + 1) * block)};
        gemm<T>(a.row_range(rows).col_range({0, rows.end}), v.row_range(rows),
                transposed(v.top(rows.end)), -1, 1);
      }
    });
  }
  return true;
}

/// Replaces a symmetric matrix, given by its lower triangle, with its full inverse. Returns false,
/// with `a` overwritten, if it is not positive definite.
template <Real T>
[[nodiscard]] bool invert_positive_definite(Block<T> a) {
  constexpr Index min_parallel_size = 1536;
  const bool by_sweeps = a.rows >= min_parallel_size && available_threads() > 1;
  if (!(by_sweeps ? detail::sweep_in_parallel(a) : detail::factor_in_place(a))) return false;
  if (!by_sweeps) {
    const SerialBlas serial;
    int info = 0;
    lapack::potri('U', int(a.rows), a.data, int(a.stride), info);
    if (info != 0) return false;
  }
  const T sign = by_sweeps ? -1 : 1;
  for_each_chunk({0, a.rows}, 16, [&](Range rows) {
    for (Index c = 0; c < rows.end; ++c) {
      for (Index r = std::max(rows.begin, c); r < rows.end; ++r) a(c, r) = a(r, c) = sign * a(r, c);
    }
  });
  return true;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
