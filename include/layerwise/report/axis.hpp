#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "layerwise/report/html.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

enum class Spacing { linear, whole, logarithmic, doubling };

/// The range and ticks of a chart axis. Call `include` on every value, then `finish`.
class Axis {
 public:
  struct Tick {
    double value = 0;
    std::string label;
  };

  explicit Axis(Spacing spacing) : spacing_(spacing) {}

  bool can_show(double value) const {
    return std::abs(value) < 1e300 && (!is_log() || value > 1e-300);
  }

  void include(double value) {
    if (!can_show(value)) return;
    low_ = std::min(low_, level(value));
    high_ = std::max(high_, level(value));
  }

  void finish() {
    if (low_ > high_) low_ = high_ = 0;
    const double size = std::max(std::abs(low_), std::abs(high_));
    double margin = 0.045 * (high_ - low_);
    if (margin <= 1e-12 * size + 1e-300) {
      margin = spacing_ == Spacing::linear && size > 1e-290 ? size / 10 : 1 + 1e-9 * size;
    }
    low_ -= margin;
    high_ += margin;
  }

  /// Returns the position of `value` along the axis, from 0 to 1.
  double share(double value) const { return (level(value) - low_) / (high_ - low_); }

  std::vector<Tick> ticks() const {
    if (!is_log()) return even_ticks(low_, high_);
    const double base = spacing_ == Spacing::doubling ? 2 : 10;
    const double first = std::floor(low_ / std::log(base));
    const double span = (high_ - low_) / std::log(base);
    const auto stride = static_cast<Index>(span / 8) + 1;
    std::vector<Tick> found;
    for (Index power = 0; double(power) <= span + 1; power += stride) {
      for (const double digit : {1, 2, 5}) {
        const double value = digit * std::pow(base, first + double(power));
        const bool is_tick = digit == 1 || (base == 10 && span < 2.4);
        if (is_tick && share(value) >= 0 && share(value) <= 1)
          found.push_back({value, text(value)});
      }
    }
    return found.size() >= 2 ? found : even_ticks(std::exp(low_), std::exp(high_));
  }

 private:
  bool is_log() const { return spacing_ == Spacing::logarithmic || spacing_ == Spacing::doubling; }
  double level(double value) const { return is_log() ? std::log(value) : value; }

  // Returns ticks at multiples of 1, 2 or 5 times a power of ten, with the minimum digits that
  // distinguish them.
  std::vector<Tick> even_ticks(double low, double high) const {
    const double size = std::max(std::abs(low), std::abs(high));
    const bool long_labels = size >= 1e5 || high - low < 2e-3 * std::max(size, 1.0);
    double rough = (high - low) / (long_labels ? 5 : 7);
    if (spacing_ == Spacing::whole) rough = std::max(rough, 1.0);
    double step = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= step < rough ? factor : 1;
    const auto exponent = static_cast<int>(std::floor(std::log10(step) + 1e-9));
    const int digits = static_cast<int>(std::floor(std::log10(size))) - exponent + 1;
    std::vector<Tick> found;
    for (auto i = Index(std::ceil(low / step)); double(i) * step <= high; ++i) {
      const double value = double(i) * step;
      found.push_back({value, size < 1e7 && exponent > -6
                                  ? decimals(value, std::max(0, -exponent))
                                  : text(std::setprecision(digits), value)});
    }
    return found;
  }

  Spacing spacing_;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
