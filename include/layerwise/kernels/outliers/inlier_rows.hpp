#pragma once

// Finds outlying rows, which a layer leaves out of its statistics.

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "layerwise/kernels/outliers/robust_scale.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/kernels/stats/statistics.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Column statistics of the inlier rows. `with_outliers` is set only if there are outliers.
struct InlierStatistics : ColumnStatistics {
  std::optional<ColumnStatistics> with_outliers{};

  const ColumnStatistics& of_all_rows() const { return with_outliers ? *with_outliers : *this; }
};

/// The rows that remain after removing outliers.
template <Real T>
struct Inliers {
  Rows<T> rows;
  InlierStatistics statistics;
  std::vector<Index> outliers{};  // row indices, ascending
};

// A cheap test on the column extremes and a sample, which saves a full pass on ordinary data.
template <Real T>
bool may_have_outliers(const Rows<T>& x, const ColumnStatistics& s) {
  constexpr Index sample_rows = 256;
  if (x.is_sparse() || x.shard().communicator != nullptr || x.rows() < 4 * sample_rows) return true;
  double farthest = 0;
  for (Index c = 0; c < x.cols(); ++c) {
    farthest = std::max({farthest, s.high[c] - s.mean[c], s.mean[c] - s.low[c]});
  }
  const auto sample = random_rows(x, sample_rows, Random());
  return farthest > get_outlier_distance(max_deviations_by_row(sample, s.mean), 0.85);
}

// Returns the indices of the rows within the outlier threshold.
template <Real T>
std::vector<Index> find_inlier_rows(const Rows<T>& x, const ColumnStatistics& s) {
  const auto distances = max_deviations_by_row(x, s.mean);
  std::vector<double> all(x.all_rows());
  std::copy(distances.begin(), distances.end(), all.begin() + x.shard().first);
  if (x.shard().communicator != nullptr) x.shard().communicator->sum(all);
  const double limit = get_outlier_distance(std::move(all), 0.95);
  std::vector<Index> inlier_indices;
  for (Index r = 0; r < x.rows(); ++r) {
    if (distances[r] <= limit) inlier_indices.push_back(r);
  }
  return inlier_indices;
}

inline double total_range(const ColumnStatistics& s) {
  double total = 0;
  for (std::size_t c = 0; c < s.low.size(); ++c) total += s.high[c] - s.low[c];
  return total;
}

/// Removes outliers: rows over 10 times as far from the mean as the 95th percentile, if they
/// account for over three quarters of the variance or of the column ranges. They would dominate any
/// scale, mean or principal axis.
template <Real T>
Inliers<T> select_inliers(const Rows<T>& x) {
  constexpr int max_rounds = 8;  // the largest outliers can mask smaller ones
  Inliers<T> inliers{x, {column_statistics(x)}};
  ColumnStatistics& kept = inliers.statistics;
  std::vector<Index> numbers;
  for (int round = 0; round < max_rounds && detail::may_have_outliers(inliers.rows, kept);
       ++round) {
    auto inlier_indices = detail::find_inlier_rows(inliers.rows, kept);
    if (round > 0)
      std::for_each(inlier_indices.begin(), inlier_indices.end(),
                    [&](Index& r) { r = numbers[r]; });
    auto rows = detail::subset(x, inlier_indices);
    if (const Communicator* communicator = x.shard().communicator) {
      rows.set_shard(Shard::among(*communicator, rows.rows(), "rows without outliers"));
    }
    if (rows.all_rows() == kept.rows) break;
    auto statistics = column_statistics(rows);
    const bool dominated = kept.total_variance() > 4 * statistics.total_variance() ||
                           detail::total_range(kept) > 4 * detail::total_range(statistics);
    if (!dominated || statistics.total_variance() == 0) break;
    if (round == 0) inliers.statistics.with_outliers = kept;
    kept = std::move(statistics);
    inliers.rows = rows;
    numbers = std::move(inlier_indices);
  }
  for (Index r = 0; inliers.statistics.with_outliers && r < x.rows(); ++r) {
    if (!std::binary_search(numbers.begin(), numbers.end(), r)) inliers.outliers.push_back(r);
  }
  return inliers;
}

template <Real T>
InlierStatistics compute_inlier_statistics(const Rows<T>& x) {
  return select_inliers(x).statistics;
}

LAYERWISE_INSTANCE(Inliers<float> select_inliers(const Rows<float>&));

LAYERWISE_INSTANCE(Inliers<double> select_inliers(const Rows<double>&));

}  // namespace layerwise::inline LAYERWISE_ABI::detail
