#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "layerwise/core/matrix.hpp"

// Detects columns that need double precision: their values differ so little relative to their
// magnitude that `float` would merge them. A small sample selects candidate columns, and only those
// are stored in `double`.

namespace layerwise::inline LAYERWISE_ABI::detail::io {

class DoublePrecisionColumns {
 public:
  /// Returns the row indices to sample for the constructor. Their spacing is irregular, to avoid
  /// aliasing with periodic data.
  static std::vector<Index> sample_of(Index rows) {
    std::vector<Index> sample(std::min(rows, sample_size));
    const Index count = std::ssize(sample);
    for (Index i = 0; i < count; ++i) sample[i] = i * rows / count + i * i % (rows / count);
    return sample;
  }

  DoublePrecisionColumns() = default;

  DoublePrecisionColumns(Block<const double> sample, Index rows, bool keeps_all)
      : keeps_all_(keeps_all) {
    for (Index c = 0; c < sample.cols && sample.rows > 0; ++c) {
      if (!keeps_all && !has_close_pair(sample, c)) continue;
      const double median = compute_median(sample, c);
      const Counts counts = count_deviations(sample, c, median);
      const bool crowded = 2 * counts.far < sample.rows && counts.far <= counts.near + 2;
      // A small repeated value is a binary or constant column.
      const bool may_differ = counts.near > 0 || std::abs(median) * closeness > 1;
      if (!keeps_all && !(crowded && may_differ)) continue;
      candidates_.push_back(c);
      medians_.push_back(median);
    }
    kept_ = empty_matrix<double>(rows, std::ssize(candidates_));
  }

  const std::vector<Index>& candidates() const { return candidates_; }

  /// Returns the storage for the candidate columns' values.
  Block<double> kept() { return block_of(kept_); }

  void keep(Index row, const double* values) {
    double* out = kept_.data() + row * std::ssize(candidates_);
    for (const Index c : candidates_) *out++ = values[c];
  }

  bool any_needs_double() const {
    const auto kept = block_of(kept_);
    for (Index s = 0; s < std::ssize(candidates_); ++s) {
      const double median = medians_[s];
      const Counts counts = count_deviations(kept, s, median);
      if (keeps_all_ || (counts.near > 0 && counts.near >= counts.far && counts.rounds))
        return true;
      // A constant column, as in a single new row, has no spread to compare with.
      const bool constant = counts.near + counts.far == 0;
      if (constant && std::abs(median - static_cast<float>(median)) > closeness) return true;
    }
    return false;
  }

  /// Returns `rounded` in double, with the candidate columns at full precision.
  Matrix<double> restored(Block<const float> rounded) const {
    auto exact = empty_matrix<double>(rounded.rows, rounded.cols);
    copy(rounded, block_of(exact));
    const double* value = kept_.data();
    for (Index r = 0; r < rounded.rows; ++r) {
      for (const Index c : candidates_) block_of(exact)(r, c) = *value++;
    }
    return exact;
  }

 private:
  static constexpr Index sample_size = 9;
  /// Relative range in which `float` has at most 4,096 values.
  static constexpr double closeness = 0x1p-12;
  static constexpr double noise = 0x1p-51;  // rounding error, as between 0.3 and 0.1 + 0.2

  /// Counts of the values that differ from the median slightly, and greatly.
  struct Counts {
    Index near = 0;
    Index far = 0;
    bool rounds = false;
  };

  /// A cheap pre-test: if most values are close, then two consecutive ones are.
  static bool has_close_pair(Block<const double> sample, Index c) {
    Index pairs = 0;
    double last = sample(sample.rows - 1, c);
    for (Index r = 0; r < sample.rows; last = sample(r++, c)) {
      pairs += Index(std::abs(sample(r, c) - last) < 3 * closeness * std::abs(last));
    }
    return pairs > 0;
  }

  static double compute_median(Block<const double> sample, Index c) {
    std::array<double, sample_size> values{};
    for (Index r = 0; r < sample.rows; ++r) values[r] = std::isnan(sample(r, c)) ? 0 : sample(r, c);
    std::nth_element(values.begin(), values.begin() + sample.rows / 2,
                     values.begin() + sample.rows);
    return values[sample.rows / 2];
  }

  static Counts count_deviations(Block<const double> x, Index c, double median) {
    Counts counts;
    for (Index r = 0; r < x.rows; ++r) {
      const double distance = std::abs(x(r, c) - median);
      const bool close = distance <= closeness * std::abs(median);
      counts.near += Index(close && distance > noise * std::abs(median));
      counts.far += Index(!close);
      counts.rounds = counts.rounds || (close && static_cast<float>(x(r, c)) != x(r, c));
    }
    return counts;
  }

  bool keeps_all_ = false;
  std::vector<Index> candidates_;
  std::vector<double> medians_;
  Matrix<double> kept_ = empty_matrix<double>(0, 0);
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
