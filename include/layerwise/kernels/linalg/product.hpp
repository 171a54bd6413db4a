#pragma once

#include <vector>

#include "layerwise/kernels/linalg/gemm.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Computes out = blend.scale * a * b + blend.keep * out on the calling thread. The shapes are (m,
/// n), (m, k) and (k, n).
template <Real T>
void multiply(Block<T> out, GemmOperand<std::type_identity_t<T>> a,
              GemmOperand<std::type_identity_t<T>> b, Blend blend = {}) {
  if (out.rows == 0 || out.cols == 0) return;
  const Index depth = a.cols();
  const auto scale = static_cast<T>(blend.scale);
  const auto keep = static_cast<T>(blend.keep);
  if (depth == 0) return keep == 0 ? detail::fill(out, 0) : void();
  const detail::SerialBlas serial;
  if (detail::has_small_kernels()) {
    detail::multiply_by_small_kernels(out, a, b, scale, keep);
  } else {
    detail::multiply_by_packing(out, a, b, scale, keep);
  }
}

namespace detail {

/// A parallel reduction: each thread calls `add(worker, sum)` on its own zeroed sum, and `out` is
/// their total.
template <Real T>
void sum_over_team(int threads, Block<T> out,
                   std::type_identity_t<FunctionRef<void(const Worker&, Block<T>)>> add) {
  std::vector<Buffer<T>> parts(threads);
  run_team(threads, [&](const Worker& worker) {
    const auto sum = parts[worker.rank()].resize(out.rows, out.cols);
    fill(sum, 0);
    add(worker, sum);
    worker.wait();
    for (int p = 0; p < worker.size(); ++p) {
      for_cells<T>(worker.share(out.rows), {0, out.cols}, [=, part = parts[p].view()](auto at) {
        at.store(out, p == 0 ? at(part) : at(out) + at(part));
      });
    }
  });
}

/// As `multiply`, with the longest side split over the threads.
template <Real T>
void multiply_in_parallel(Block<T> out, GemmOperand<std::type_identity_t<T>> a,
                          GemmOperand<std::type_identity_t<T>> b, Blend blend = {}) {
  const Range inner{0, a.cols()};
  if (blend.keep == 0 && inner.size() > 8 * std::max(out.rows, out.cols)) {
    const double work = double(out.rows + 8) * double(out.cols + 8) * double(inner.size());
    return sum_over_team(team_size(work, inner.size() / 64), out,
                         [&](const Worker& worker, Block<T> sum) {
                           const Range local_range = worker.share(inner.size(), 16);
                           multiply(sum, a.part({0, out.rows}, local_range),
                                    b.part(local_range, {0, out.cols}), blend);
                         });
  }
  const bool by_rows = out.rows >= out.cols;
  const double cost = double(std::min(out.rows, out.cols) + 8) * double(inner.size());
  const auto part = [&](Range local_range) {
    const Range rows = by_rows ? local_range : Range{0, out.rows};
    const Range cols = by_rows ? Range{0, out.cols} : local_range;
    multiply(out.row_range(rows).col_range(cols), a.part(rows, inner), b.part(inner, cols), blend);
  };
  parallel_ranges(std::max(out.rows, out.cols), cost, part, 16);
}

/// The lower triangle of out = x' x + keep * out, on this thread.
template <Real T>
void lower_gram(Block<T> out, ConstBlock<T> x, double keep = 0) {
  const SerialBlas serial;
  select_routine<T>(cblas_ssyrk, cblas_dsyrk)(CblasRowMajor, CblasLower, CblasTrans, int(x.cols),
                                              int(x.rows), T{1}, x.data, int(x.stride),
                                              static_cast<T>(keep), out.data, int(out.stride));
}

}  // namespace detail

LAYERWISE_INSTANCE(void multiply(Block<float>, GemmOperand<float>, GemmOperand<float>, Blend));
LAYERWISE_INSTANCE(void multiply(Block<double>, GemmOperand<double>, GemmOperand<double>, Blend));

namespace detail {
LAYERWISE_INSTANCE(void multiply_in_parallel(Block<float>, GemmOperand<float>, GemmOperand<float>,
                                             Blend));

LAYERWISE_INSTANCE(void multiply_in_parallel(Block<double>, GemmOperand<double>,
                                             GemmOperand<double>, Blend));

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
