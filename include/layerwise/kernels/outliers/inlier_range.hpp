#pragma once

// Finds and repairs the outlying values of one variable, even if they are frequent.

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "layerwise/core/simd.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Outlier thresholds: a value beyond a `fill` bound is treated as missing, and any other is clamped
// to [low, high].
template <Value V>
struct OutlierBounds {
  V fill_below, low, high, fill_above;

  V repair(V x, V missing) const {
    return math::select(x < fill_below, missing,
                        math::select(x > fill_above, missing, math::clamp(x, low, high)));
  }
};

// Finds the inliers of sorted values. The range grows from the densest half until it meets a gap
// many times its own width. Beyond the gap, a large group becomes inliers, a small one is clamped,
// and isolated, repeated or scattered values are treated as missing.
template <Real T>
class InlierRange {
 public:
  explicit InlierRange(std::span<const T> sorted) : values_(sorted), inliers_{0, size()} {
    if (size() < min_values) return;
    start_at_densest_half();
    do {
      while (grows_down() || grows_up()) {
      }
    } while (absorb_group());
  }

  std::span<const T> inliers() const { return values_.subspan(inliers_.begin, inliers_.size()); }

  T quantile(double share) const {
    return inliers()[std::lround(share * double(inliers_.size() - 1))];
  }

  OutlierBounds<T> bounds() const {
    const auto at = [](double value) {
      return T(std::clamp<double>(value, std::numeric_limits<T>::lowest(),
                                  std::numeric_limits<T>::max()));
    };
    const double margin = wide_gap / 2 * range();
    return {at(are_invalid(below()) ? low() - margin : -HUGE_VAL), at(low() - range()),
            at(high() + range()), at(are_invalid(above()) ? high() + margin : HUGE_VAL)};
  }

 private:
  static constexpr Index min_values = 12;
  static constexpr double wide_gap = 6;  // in multiples of the inlier range

  Index size() const { return Index(values_.size()); }
  double low() const { return values_[inliers_.begin]; }
  double high() const { return values_[inliers_.end - 1]; }
  double range() const { return high() - low(); }
  std::span<const T> below() const { return values_.first(inliers_.begin); }
  std::span<const T> above() const { return values_.subspan(inliers_.end); }

  void start_at_densest_half() {
    const Index half = size() / 2 + 1;
    for (Index first = 0; first + half <= size(); ++first) {
      const double width = double(values_[first + half - 1]) - values_[first];
      if (first == 0 || width < range()) inliers_ = {first, first + half};
    }
    if (range() > 0) return;
    // Most values are equal, so the nearest quarter of the others sets the initial range.
    const auto equal = std::equal_range(values_.begin(), values_.end(), values_[inliers_.begin]);
    const double mode = low();
    inliers_ = {equal.first - values_.begin(), equal.second - values_.begin()};
    for (Index remaining = divide_up(size() - inliers_.size(), 4); remaining > 0; --remaining) {
      const bool down =
          above().empty() || (!below().empty() && mode - below().back() < above()[0] - mode);
      down ? --inliers_.begin : ++inliers_.end;
    }
  }

  bool grows_down() {
    const bool grows = !below().empty() && low() - below().back() <= wide_gap * range();
    inliers_.begin -= Index(grows);
    return grows;
  }

  bool grows_up() {
    const bool grows = !above().empty() && above()[0] - high() <= wide_gap * range();
    inliers_.end += Index(grows);
    return grows;
  }

  bool absorb_group() {
    const auto is_group = [&](std::span<const T> outliers) {
      return 10 * Index(outliers.size()) > size() && !has_sentinel(outliers);
    };
    const bool down = is_group(below());
    const bool up = is_group(above());
    inliers_ = {inliers_.begin - Index(down), inliers_.end + Index(up)};
    return down || up;
  }

  // Whether `outliers` are sentinels or widely scattered. A rare class would be compact.
  bool are_invalid(std::span<const T> outliers) const {
    return has_sentinel(outliers) ||
           (!outliers.empty() && double(outliers.back()) - outliers.front() > wide_gap * range());
  }

  // Whether `outliers` look like a sentinel value, such as -9999. Zero never does.
  static bool has_sentinel(std::span<const T> outliers) {
    if (outliers.empty()) return false;
    const T middle = outliers[outliers.size() / 2];
    const auto copies = Index(std::count(outliers.begin(), outliers.end(), middle));
    return middle != 0 && (outliers.size() <= 2 || 3 * copies >= 2 * Index(outliers.size()));
  }

  std::span<const T> values_;
  Range inliers_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
