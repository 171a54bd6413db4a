#pragma once

#include <string>

#include "layerwise/core/allowed.hpp"
#include "layerwise/policies/activations.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The values of one hidden unit on one row. The last two are set only if the penalty requests
/// them.
template <Value V>
struct Unit {
  V a;              // pre-activation
  V h;              // activation
  V mean_activity;  // of h, over the batch; needs `uses_mean_activity`
  V squared_norm;   // of the unit's weights; needs `uses_squared_norm`
};

/// The penalty of one unit on one row, and its derivatives with respect to `a` and `squared_norm`.
template <Value V>
struct PenaltyTerms {
  V value;
  V by_a;
  V by_squared_norm = V(0);
};

/// A regulariser on hidden units. `terms(unit, activation)` returns the penalty of one unit.
template <class P>
concept Penalty = requires(const P& penalty, Unit<float> unit, const Linear& activation) {
  { P::name() } -> std::convertible_to<std::string>;
  { penalty.terms(unit, activation) } -> std::same_as<PenaltyTerms<float>>;
};

struct NoPenalty {
  static std::string name() { return "NoPenalty"; }

  template <Activation A, Value V>
  PenaltyTerms<V> terms(const Unit<V>& /*unit*/, const A& /*activation*/) const {
    return {V(0), V(0)};
  }
};

/// weight * |h|, which makes the code sparse.
struct L1 {
  double weight = 1e-3;

  static std::string name() { return "L1"; }
  void describe(auto& fields) { fields.option("weight", weight, at_least(0)); }

  template <Activation A, Value V>
  PenaltyTerms<V> terms(const Unit<V>& unit, const A& activation) const {
    const V signed_weight = math::constant<V>(weight) * math::select(unit.h < V(0), V(-1), V(1));
    return {signed_weight * unit.h, signed_weight * activation.slope(unit.a, unit.h)};
  }
};

/// weight * (the unit's mean activity - target)^2.
struct TargetActivity {
  double weight = 3;
  double target = 0.1;

  static constexpr bool uses_mean_activity = true;
  static std::string name() { return "TargetActivity"; }

  void describe(auto& fields) {
    fields.option("weight", weight, at_least(0));
    fields.option("target", target);
  }

  template <Activation A, Value V>
  PenaltyTerms<V> terms(const Unit<V>& unit, const A& activation) const {
    const V error = unit.mean_activity - math::constant<V>(target);
    const V weighted_error = math::constant<V>(weight) * error;
    return {weighted_error * error, V(2) * weighted_error * activation.slope(unit.a, unit.h)};
  }
};

/// weight * the squared Frobenius norm of the encoder's Jacobian (Rifai et al. 2011).
struct Contractive {
  double weight = 0.1;

  static constexpr bool uses_squared_norm = true;
  static std::string name() { return "Contractive"; }
  void describe(auto& fields) { fields.option("weight", weight, at_least(0)); }

  template <Activation A, Value V>
  PenaltyTerms<V> terms(const Unit<V>& unit, const A& activation) const {
    const V slope = activation.slope(unit.a, unit.h);
    const V weighted = math::constant<V>(weight) * slope;
    return {weighted * slope * unit.squared_norm,
            V(2) * weighted * activation.curvature(unit.a, unit.h) * unit.squared_norm,
            weighted * slope};
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
