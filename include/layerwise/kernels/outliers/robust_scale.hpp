#pragma once

// Robust estimates of location and scale, and the limits on a distance that follow from them.

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "layerwise/core/numbers.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the value of rank `rank`, counted from 0, and reorders `values`.
template <Real T>
T select_by_rank(std::span<T> values, Index rank) {
  std::nth_element(values.begin(), values.begin() + rank, values.end());
  return values[rank];
}

// Returns the lower median, and reorders `values`.
template <Real T>
T select_median(std::span<T> values) {
  return select_by_rank(values, (std::ssize(values) - 1) / 2);
}

inline double quantile(std::vector<double> values, double share) {
  return select_by_rank<double>(values,
                                std::max<Index>(Index(double(values.size()) * share) - 1, 0));
}

inline constexpr double outlier_threshold = 10;  // in multiples of an upper quantile of distances

// Returns the distance beyond which a row is an outlier, if `inlier_share` of the rows are not.
inline double get_outlier_distance(std::vector<double> distances, double inlier_share) {
  return outlier_threshold * quantile(std::move(distances), inlier_share);
}

// A column's median, and the median absolute deviation of the values that differ from it. So a rare
// indicator or term gets the same unit as a frequent one.
struct RobustScale {
  static constexpr double max_score = 5;

  // `non_zeros`, which it reorders, are the column's values apart from `zero_count` zeros. Unless
  // `centred`, the centre is 0.
  template <Real T>
  static RobustScale estimate(std::span<T> non_zeros, Index zero_count, bool centred) {
    RobustScale scale;
    if (centred && zero_count < std::ssize(non_zeros)) scale.centre = select_median(non_zeros);
    std::vector<double> distances(scale.centre != 0 ? zero_count : 0, std::abs(scale.centre));
    for (const T value : non_zeros) {
      if (value != scale.centre) distances.push_back(std::abs(value - scale.centre));
    }
    if (!distances.empty()) scale.unit = select_median<double>(distances);
    return scale;
  }

  // Returns the robust z-score of `value`, clamped to [-max_score, max_score].
  double get_score(double value) const {
    return unit > 0 ? std::clamp((value - centre) / unit, -max_score, max_score) : 0;
  }

  double centre = 0;
  double unit = 0;  // 0 for a constant column
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
