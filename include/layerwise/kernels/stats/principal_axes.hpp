#pragma once

#include <cmath>
#include <limits>

#include "layerwise/kernels/linalg/lanczos.hpp"
#include "layerwise/kernels/stats/centred_rows.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class PcaSolver {
  automatic,
  covariance,  // decomposes the covariance matrix
  iterative    // Lanczos on the data, without forming that matrix
};

namespace detail {

// Up to this width the covariance is decomposed in double, which resolves columns of very different
// scales.
inline constexpr Index precise_size = 512;

template <Real T>
PcaSolver cheaper_solver(const Rows<T>& x, Index count) {
  const auto rows = static_cast<double>(x.all_rows());
  const auto cols = static_cast<double>(x.cols());
  if (x.cols() <= precise_size) return PcaSolver::covariance;
  const Index side = x.shard().communicator != nullptr ? x.cols() : std::min(x.rows(), x.cols());
  const auto full_solve = [](double size) { return 4 * size * size * size; };
  const double directions =
      worth_iterating(side, count) ? 4 * double(count) + 100 : static_cast<double>(side);
  const double entries =
      x.is_sparse() ? 12 * x.shard().sum(double(x.sparse().non_zeros())) : rows * cols;
  const double iterative = 2.5 * entries * directions + full_solve(directions);
  const double covariance =
      rows * cols * cols / 2 + (worth_iterating(x.cols(), count)
                                    ? 2 * cols * cols * directions + full_solve(directions)
                                    : full_solve(cols));
  return iterative < covariance ? PcaSolver::iterative : PcaSolver::covariance;
}

template <Real T>
EigenPairs<T> axes_from_covariance(const CentredRows<T>& z, Index count) {
  auto scatter = z.scatter();
  const Index size = z.cols();
  if (size <= precise_size) return symmetric_eigen<T, double>(scatter.view(), count);
  if (!worth_iterating(size, count)) return symmetric_eigen<T>(scatter.view(), count);
  Buffer<T> full(size, size);
  copy_transposed(scatter.view(), full.view());
  for (Index r = 0; r < size; ++r) std::copy_n(&scatter(r, 0), r, &full(r, 0));
  scatter = {};
  const auto apply = [&](Block<const T> in, Block<T> out) {
    multiply_in_parallel(out, full.view(), in);
  };
  return leading_eigenpairs<T>(apply, size, count);
}

template <Real T>
EigenPairs<T> axes_by_iteration(CentredRows<T>& z, Index count, const Rows<T>& x) {
  // The Gram side has a smaller basis if there are fewer rows, but needs a second pass over dense
  // rows. Sharded rows must use the column side.
  if (x.shard().communicator != nullptr || z.cols() <= (x.is_sparse() ? 1 : 2) * z.rows()) {
    return leading_eigenpairs<T>([&](auto in, auto out) { z.scatter_times(in, out); }, z.cols(),
                                 count);
  }
  auto left =
      leading_eigenpairs<T>([&](auto in, auto out) { z.gram_times(in, out); }, z.rows(), count);
  EigenPairs<T> axes{left.values, Buffer<T>(z.cols(), count)};
  const double rank_tolerance = 64 * std::numeric_limits<T>::epsilon() * left.values[0];
  const auto rank = std::count_if(left.values.begin(), left.values.end(),
                                  [&](double value) { return value > rank_tolerance; });
  for (Index r = 0; r < z.rows(); ++r) {
    for (Index k = 0; k < rank; ++k)
      left.vectors(r, k) /= static_cast<T>(std::sqrt(left.values[k]));
  }
  const auto vectors = axes.vectors.view();
  z.transposed_times(left.vectors.view(), vectors);
  // Axes beyond the numerical rank only need to complete an orthonormal set.
  if (rank < count) {
    orthonormalize(vectors.col_range({rank, count}), vectors.col_range({0, rank}), Random());
  }
  return axes;
}

// Returns the variance below which axis `k` is indistinguishable from rounding error: relative to
// the largest variance, or if `precise`, to that of the columns which the axis combines.
template <Real T>
double noise_floor(const EigenPairs<T>& axes, Index k, const ColumnStatistics& statistics,
                   bool precise) {
  constexpr double epsilon = std::numeric_limits<T>::epsilon();
  const double floor = 8 * epsilon * axes.values[0];
  double mixed = 0;
  double stored = 0;  // quantisation of the input, which grows with its offset
  for (Index c = 0; c < axes.vectors.rows(); ++c) {
    if (statistics.variance[c] == 0) continue;
    const double weight = std::abs(axes.vectors(c, k));
    mixed += weight * std::sqrt(statistics.variance[c]);
    stored += std::pow(weight * epsilon * statistics.mean[c], 2) / 2;
  }
  if (!precise) return std::max(floor, stored);
  return std::max({std::min(floor, 8 * epsilon * mixed * mixed), 1e-14 * axes.values[0], stored});
}

/// Throws InvalidInput, naming `owner`, unless `x` has a variance and `count` principal axes.
template <Real T>
void require_axes(std::string_view owner, const Rows<T>& x, Index count) {
  const Index max_count = std::min(x.all_rows(), x.cols());
  if (x.all_rows() < 2) throw InvalidInput(owner, ": the input has 1 row; a variance needs 2");
  if (count > max_count) {
    throw InvalidInput(owner, ": ", count, " components were asked for, but ", x.all_rows(),
                       " rows of ", x.cols(), " columns have at most ", max_count);
  }
}

/// Returns the `count` principal axes, one per column, and their variances. A variance at the
/// rounding level is returned as exactly 0. `x` needs at least 2 rows.
template <Real T>
EigenPairs<T> principal_axes(const Rows<T>& x, const ColumnStatistics& statistics, Index count,
                             PcaSolver solver = PcaSolver::automatic) {
  if (solver == PcaSolver::automatic) solver = detail::cheaper_solver(x, count);
  CentredRows<T> z(x, statistics);
  auto axes = solver == PcaSolver::covariance ? detail::axes_from_covariance(z, count)
                                              : detail::axes_by_iteration(z, count, x);
  fix_signs(axes.vectors.view());
  for (double& value : axes.values) value *= z.to_variance();
  const bool precise = solver == PcaSolver::covariance && x.cols() <= detail::precise_size;
  // Only axes below this simple bound need the per-axis noise floor.
  const double offset = std::max(std::abs(statistics.lowest()), std::abs(statistics.highest()));
  constexpr double epsilon = std::numeric_limits<T>::epsilon();
  const double safe = std::max(8 * epsilon * axes.values[0], std::pow(epsilon * offset, 2));
  for (Index k = count - 1; k >= 0 && axes.values[k] <= safe; --k) {
    if (axes.values[k] <= detail::noise_floor(axes, k, statistics, precise)) axes.values[k] = 0;
  }
  return axes;
}

LAYERWISE_INSTANCE(EigenPairs<float> principal_axes(const Rows<float>&, const ColumnStatistics&,
                                                    Index, PcaSolver));

LAYERWISE_INSTANCE(EigenPairs<double> principal_axes(const Rows<double>&, const ColumnStatistics&,
                                                     Index, PcaSolver));

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
