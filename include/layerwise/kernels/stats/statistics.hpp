#pragma once

#include <cmath>
#include <ranges>
#include <vector>

#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Per-column statistics. The variance has the denominator rows - 1, and is exactly 0 for a
/// constant column.
struct ColumnStatistics {
  Index rows = 0;
  std::vector<double> mean;
  std::vector<double> variance;
  std::vector<double> low;
  std::vector<double> high;

  double total_variance() const { return std::accumulate(variance.begin(), variance.end(), 0.0); }
  double lowest() const { return *std::min_element(low.begin(), low.end()); }
  double highest() const { return *std::max_element(high.begin(), high.end()); }

  double widest_range() const {
    double widest = 0;
    for (std::size_t c = 0; c < low.size(); ++c) widest = std::max(widest, high[c] - low[c]);
    return widest;
  }
};

namespace detail {

// Sums are taken relative to one row of the data, to avoid cancellation from a large offset.
struct ColumnSums {
  explicit ColumnSums(const std::vector<double>& about)
      : origin(about), sum(about.size()), squares(about.size()), low(about), high(about) {}

  template <Real T>
  void add(Block<const T> block) {
    for_each_chunk({0, block.rows}, 4, [&](Range rows) {
      rows.size() == 4 ? add_rows<4>(block.row_range(rows)) : add_each(block.row_range(rows));
    });
  }

  void add(Index column, double value, double count = 1) {
    const double shifted = value - origin[column];
    sum[column] += count * shifted;
    squares[column] += count * shifted * shifted;
    low[column] = std::min(low[column], value);
    high[column] = std::max(high[column], value);
  }

  void merge(const ColumnSums& other) {
    for (std::size_t c = 0; c < sum.size(); ++c) {
      sum[c] += other.sum[c];
      squares[c] += other.squares[c];
      low[c] = std::min(low[c], other.low[c]);
      high[c] = std::max(high[c], other.high[c]);
    }
  }

  void merge(const Shard& shard) {
    if (shard.communicator == nullptr) return;
    shard.communicator->sum(sum);
    shard.communicator->sum(squares);
    shard.largest(high);
    shard.largest(low, -1);
  }

  ColumnStatistics finish(Index rows, double widest) && {
    const auto count = static_cast<double>(rows);
    for (std::size_t c = 0; c < sum.size(); ++c) {
      squares[c] = std::max(squares[c] - sum[c] * sum[c] / count, 0.0) / std::max(count - 1, 1.0);
      sum[c] = origin[c] + sum[c] / count;
      if (!std::isfinite(squares[c]) || high[c] - low[c] > widest) {
        throw InvalidInput("column ", c, " spans ", low[c], " to ", high[c],
                           ", which is too wide: its variance would overflow; scale it down");
      }
    }
    return {rows, std::move(sum), std::move(squares), std::move(low), std::move(high)};
  }

  std::vector<double> origin, sum, squares, low, high;

 private:
  template <Real T>
  void add_each(Block<const T> block) {
    for (Index r = 0; r < block.rows; ++r) add_rows<1>(block.row_range({r, r + 1}));
  }

  template <int Count, Real T>
  void add_rows(Block<const T> block) {
    const double* about = origin.data();
    double* sums = sum.data();
    double* squared = squares.data();
    double* minima = low.data();
    double* maxima = high.data();
#pragma omp simd
    for (Index c = 0; c < block.cols; ++c) {
      double s = sums[c];
      double q = squared[c];
      double lo = minima[c];
      double hi = maxima[c];
#pragma GCC unroll 4
      for (int r = 0; r < Count; ++r) {
        const double value = block(r, c);
        const double shifted = value - about[c];
        s += shifted;
        q += shifted * shifted;
        lo = value < lo ? value : lo;
        hi = value > hi ? value : hi;
      }
      sums[c] = s;
      squared[c] = q;
      minima[c] = lo;
      maxima[c] = hi;
    }
  }
};

template <Real T>
void add_sparse(ColumnSums& sums, const BasicSparseMatrix<T>& x) {
  std::vector<Index> zeros(x.cols(), x.rows());
  for (Index i = 0; i < x.non_zeros(); ++i) {
    sums.add(x.columns()[i], x.values()[i]);
    --zeros[x.columns()[i]];
  }
  for (Index c = 0; c < x.cols(); ++c) {
    if (zeros[c] > 0) sums.add(c, 0, static_cast<double>(zeros[c]));
  }
}

template <Real T>
double largest_distance(const T* values, const double* centre, Index count) {
  double largest = 0;
#pragma omp simd reduction(max : largest)
  for (Index c = 0; c < count; ++c) {
    const double distance = std::abs(values[c] - centre[c]);
    largest = distance > largest ? distance : largest;
  }
  return largest;
}

}  // namespace detail

/// Returns the mean, variance, minimum and maximum of each column of `x`. Throws InvalidInput if a
/// column's range would overflow.
template <Real T>
ColumnStatistics column_statistics(const Rows<T>& x) {
  std::vector<double> origin(x.cols(), -HUGE_VAL);  // a shard may have no row
  Buffer<T> scratch;
  if (x.rows() > 0) std::copy_n(x.block(Range{0, 1}, scratch).data, x.cols(), origin.begin());
  x.shard().largest(origin);
  detail::ColumnSums total(origin);
  if (x.is_sparse()) {
    detail::add_sparse(total, x.sparse());
  } else {
    const int threads = detail::team_size(x);
    std::vector<detail::ColumnSums> parts(threads, total);
    detail::run_team(threads, [&](const Worker& worker) {
      for_each_block(x, worker, [&](Range, auto block) { parts[worker.rank()].add(block); });
    });
    for (const auto& part : parts) total.merge(part);
  }
  total.merge(x.shard());
  return std::move(total).finish(x.all_rows(), std::numeric_limits<T>::max() / 256);
}

namespace detail {

/// Returns each row's maximum absolute deviation from `centre` (the Chebyshev distance). Sparse
/// rows use the centre 0.
template <Real T>
std::vector<double> max_deviations_by_row(const Rows<T>& x, const std::vector<double>& centre) {
  std::vector<double> deviations(x.rows());
  if (x.is_sparse()) {
    for (Index r = 0; r < x.rows(); ++r) {
      const auto row = x.sparse().row(r);
      for (Index i = 0; i < row.size; ++i) {
        deviations[r] = std::max<double>(deviations[r], std::abs(row.values[i]));
      }
    }
    return deviations;
  }
  run_team(team_size(x), [&](const Worker& worker) {
    for_each_block(x, worker, [&](Range rows, Block<const T> block) {
      for (Index r = 0; r < block.rows; ++r) {
        deviations[rows.begin + r] =
            detail::largest_distance(block.row(r), centre.data(), block.cols);
      }
    });
  });
  return deviations;
}

/// A one-row buffer of `value(column)`.
template <Real T, std::invocable<Index> Function>
Buffer<T> row_of(Index cols, Function&& value) {
  Buffer<T> row(1, cols);
  for (Index c = 0; c < cols; ++c) row(0, c) = static_cast<T>(value(c));
  return row;
}

template <Real T, std::ranges::random_access_range Numbers>
Buffer<T> row_of(const Numbers& numbers) {
  return row_of<T>(std::ssize(numbers), [&](Index c) { return numbers[c]; });
}

/// Returns 1 / spread, or 0 if `spread` is too small to divide by in T.
template <Real T>
double inverse_or_zero(double spread) {
  return spread >= std::numeric_limits<T>::min() ? 1 / spread : 0;
}

}  // namespace detail

LAYERWISE_INSTANCE(ColumnStatistics column_statistics(const Rows<float>&));
LAYERWISE_INSTANCE(ColumnStatistics column_statistics(const Rows<double>&));

}  // namespace layerwise::inline LAYERWISE_ABI
