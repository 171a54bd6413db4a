#pragma once

#include <array>
#include <concepts>
#include <string>

#include "layerwise/core/numbers.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// Calls a rule's stepper, with `weight` if it takes one.
template <class Stepper, Value V, std::size_t Count>
  requires std::invocable<const Stepper&, V, std::array<V, Count>&> ||
           std::invocable<const Stepper&, V, std::array<V, Count>&, V>
V call_stepper(const Stepper& stepper, V gradient, std::array<V, Count>& moments,
               [[maybe_unused]] V weight) {
  if constexpr (std::invocable<const Stepper&, V, std::array<V, Count>&>) {
    return stepper(gradient, moments);
  } else {
    return stepper(gradient, moments, weight);
  }
}

}  // namespace detail

/// An optimiser. `stepper<V>(rate, count)` returns the function for update number `count`, from 1.
/// That takes a gradient, that weight's moments and optionally the weight, and returns the amount
/// to subtract.
template <class R>
concept UpdateRule = requires(const R& rule, std::array<double, R::moments>& moments) {
  { R::name() } -> std::convertible_to<std::string>;
  { R::highest_rate } -> std::convertible_to<double>;
  detail::call_stepper(rule.template stepper<double>(0.1, Index{1}), 0.1, moments, 0.1);
};

}  // namespace layerwise::inline LAYERWISE_ABI
