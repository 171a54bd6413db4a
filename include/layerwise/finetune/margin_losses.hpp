#pragma once

#include <string>

#include "layerwise/core/simd.hpp"
#include "layerwise/policies/losses.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// `terms(score, target)` is the loss of one class against the rest, for a target of 0 or 1.
template <class L>
concept MarginLoss = requires(Pack<float> v) {
  { L::name() } -> std::convertible_to<std::string>;
  { L::terms(v, v) } -> std::same_as<LossTerms<Pack<float>>>;
};

/// The loss of logistic regression.
struct Logistic : CrossEntropy {
  static std::string name() { return "Logistic"; }
};

/// The squared hinge loss of an L2-loss support vector machine.
struct SquaredHinge {
  static std::string name() { return "SquaredHinge"; }

  template <Value V>
  static LossTerms<V> terms(V score, V target) {
    const V side = V(2) * target - V(1);
    const V margin_violation = math::max(V(1) - side * score, V(0));
    return {margin_violation * margin_violation, V(-2) * side * margin_violation};
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
