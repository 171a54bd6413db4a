#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// The exact Mann-Whitney statistic, in about linear time. It keeps its buffers between calls.
class RankSum {
 public:
  /// Returns the fraction of pairs in which the `first` score exceeds the `second`. Ties count
  /// half.
  double share_above(std::span<const double> first, std::span<const double> second) {
    if (first.size() < second.size()) return 1 - share_above(second, first);
    // The smaller side is bucketed by value. Most buckets hold at most one score, so each score of
    // the other side is ranked by a lookup and a few branch-free comparisons.
    build_buckets(second);
    compute_bucket_indices(first);
    Index twice_wins = 0;
    for (std::size_t i = 0; i < first.size(); ++i) {
      const double score = first[i];
      const Index begin = starts_[buckets_[i]];
      const Index end = starts_[buckets_[i] + 1];
      if (end - begin <= scan_length) {
        // Entries past the bucket's end are larger, so they add nothing.
        twice_wins += 2 * begin;
        for (Index k = begin; k < begin + scan_length; ++k) {
          twice_wins += Index(sorted_[k] < score) + Index(sorted_[k] <= score);
        }
      } else {
        const auto ties = std::equal_range(&sorted_[begin], &sorted_[end], score);
        twice_wins += (ties.first - sorted_.data()) + (ties.second - sorted_.data());
      }
    }
    return double(twice_wins) / (2 * double(first.size()) * double(second.size()));
  }

 private:
  static constexpr Index scan_length = 4;

  void compute_bucket_indices(std::span<const double> scores) {
    buckets_.resize(scores.size());
    std::int32_t* buckets = buckets_.data();
    const double low = low_;
    const double high = high_;
    const double scale = scale_;
#pragma omp simd
    for (std::size_t i = 0; i < scores.size(); ++i) {
      double score = scores[i] < low ? low : scores[i];
      score = score > high ? high : score;
      buckets[i] = static_cast<std::int32_t>((score / 2 - low / 2) * scale);
    }
  }

  void build_buckets(std::span<const double> scores) {
    double low = scores[0];
    double high = scores[0];
#pragma omp simd reduction(min : low) reduction(max : high)
    for (std::size_t i = 0; i < scores.size(); ++i) {  // NOLINT(modernize-loop-convert): OpenMP
      low = scores[i] < low ? scores[i] : low;
      high = scores[i] > high ? scores[i] : high;
    }
    const Index count = std::min<Index>(3 * std::ssize(scores), 1 << 24);
    low_ = low;
    high_ = high;
    scale_ = double(count - 1) / (high / 2 - low / 2);  // halved, so that it cannot overflow
    if (!std::isfinite(scale_)) scale_ = 0;
    compute_bucket_indices(scores);

    starts_.assign(count + 1, 0);
    large_buckets_.clear();
    for (const auto bucket : buckets_) {
      if (++starts_[bucket] == scan_length + 1) large_buckets_.push_back(bucket);
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    sorted_.resize(scores.size() + scan_length);
    std::fill(sorted_.end() - scan_length, sorted_.end(), HUGE_VAL);
    for (std::size_t i = 0; i < scores.size(); ++i) sorted_[--starts_[buckets_[i]]] = scores[i];
    for (const auto bucket : large_buckets_) {
      std::sort(&sorted_[starts_[bucket]], &sorted_[starts_[bucket + 1]]);
    }
  }

  double low_ = 0;
  double high_ = 0;
  double scale_ = 0;
  std::vector<std::int32_t> buckets_;
  std::vector<std::uint32_t> starts_;
  std::vector<std::int32_t> large_buckets_;
  std::vector<double> sorted_;  // by bucket, and fully within the large buckets
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
