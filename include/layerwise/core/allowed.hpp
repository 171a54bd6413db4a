#pragma once

#include <limits>
#include <string>

#include "layerwise/core/error.hpp"
#include "layerwise/core/numbers.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The valid range of a numeric field. Infinity and NaN are always outside it.
struct Allowed {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  double low = -unbounded;
  double high = unbounded;
  bool excludes_low = false;
  bool excludes_high = false;

  constexpr Allowed at_most(double limit) const { return {low, limit, excludes_low, false}; }
  constexpr Allowed below(double limit) const { return {low, limit, excludes_low, true}; }

  bool contains(double value) const {
    return std::isfinite(value) && (excludes_low ? value > low : value >= low) &&
           (excludes_high ? value < high : value <= high);
  }

  /// Returns the range as text for an error message, such as "above 0 and at most 1".
  [[gnu::noinline, gnu::cold]] std::string to_string() const {
    const auto limit = [](double value) {
      return value == std::floor(value) ? text(static_cast<Index>(value)) : text(value);
    };
    std::string result;
    if (low > -unbounded) result = (excludes_low ? "above " : "at least ") + limit(low);
    if (high < unbounded) {
      result += text(result.empty() ? "" : " and ", excludes_high ? "below " : "at most ");
      result += limit(high);
    }
    return result.empty() ? "any finite number" : result;
  }
};

/// Returns the range [limit, infinity).
constexpr Allowed at_least(double limit) { return {.low = limit}; }
/// Returns the range (limit, infinity).
constexpr Allowed above(double limit) { return {.low = limit, .excludes_low = true}; }

/// Maximum number of input or output columns of a layer.
inline constexpr Index max_width = Index{1} << 27;
inline constexpr Allowed any_width = at_least(1).at_most(max_width);

}  // namespace layerwise::inline LAYERWISE_ABI
