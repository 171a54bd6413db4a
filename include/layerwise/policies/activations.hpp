#pragma once

#include <concepts>
#include <numbers>
#include <string>

#include "layerwise/core/allowed.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// An activation function h = value(a). `slope(a, h)` is its derivative, computed from whichever
/// argument is cheaper. The contractive penalty also needs the second derivative, `curvature(a,
/// h)`. These are static unless the activation has options, which it lists in `describe`.
template <class A>
concept Activation = requires(const A& activation, float v) {
  { A::name() } -> std::convertible_to<std::string>;
  { activation.value(v) } -> std::convertible_to<float>;
  { activation.slope(v, v) } -> std::convertible_to<float>;
};

struct Sigmoid {
  static std::string name() { return "Sigmoid"; }
  static auto value(Value auto a) { return math::sigmoid(a); }

  template <Value V>
  static V slope(V /*a*/, V h) {
    return h * (V(1) - h);
  }

  template <Value V>
  static V curvature(V a, V h) {
    return slope(a, h) * (V(1) - V(2) * h);
  }
};

struct Tanh {
  static std::string name() { return "Tanh"; }
  static auto value(Value auto a) { return math::tanh(a); }

  template <Value V>
  static V slope(V /*a*/, V h) {
    return V(1) - h * h;
  }

  template <Value V>
  static V curvature(V a, V h) {
    return V(-2) * h * slope(a, h);
  }
};

/// ReLU: max(a, 0).
struct Rectifier {
  static std::string name() { return "Rectifier"; }

  template <Value V>
  static V value(V a) {
    return math::max(a, V(0));
  }

  template <Value V>
  static V slope(V a, V /*h*/) {
    return math::select(a > V(0), V(1), V(0));
  }

  template <Value V>
  static V curvature(V /*a*/, V /*h*/) {
    return V(0);
  }
};

/// Leaky ReLU: a if a > 0, otherwise leak * a.
struct LeakyRectifier {
  double leak = 0.01;

  static std::string name() { return "LeakyRectifier"; }
  void describe(auto& fields) { fields.option("leak", leak, at_least(0).at_most(1)); }

  template <Value V>
  V value(V a) const {
    return a * slope(a, a);
  }

  template <Value V>
  V slope(V a, V /*h*/) const {
    return math::select(a > V(0), V(1), math::constant<V>(leak));
  }

  template <Value V>
  static V curvature(V /*a*/, V /*h*/) {
    return V(0);
  }
};

/// log(1 + exp(a)).
struct Softplus {
  static std::string name() { return "Softplus"; }
  static auto value(Value auto a) { return math::softplus(a); }

  template <Value V>
  static V slope(V a, V /*h*/) {
    return math::sigmoid(a);
  }

  template <Value V>
  static V curvature(V a, V /*h*/) {
    return Sigmoid::slope(a, math::sigmoid(a));
  }
};

/// The Gaussian error linear unit (Hendrycks and Gimpel 2016): a times the normal CDF of a.
struct GELU {
  static std::string name() { return "GELU"; }

  template <Value V>
  static V value(V a) {
    return a * compute_cdf(a);
  }

  template <Value V>
  static V slope(V a, V /*h*/) {
    return compute_cdf(a) + a * compute_density(a);
  }

  template <Value V>
  static V curvature(V a, V /*h*/) {
    return (V(2) - a * a) * compute_density(a);
  }

 private:
  template <Value V>
  static V compute_cdf(V a) {
    return (V(1) + math::erf(a * math::constant<V>(std::numbers::sqrt2 / 2))) * V(0.5);
  }

  template <Value V>
  static V compute_density(V a) {
    return math::exp(a * a * V(-0.5)) *
           math::constant<V>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  }
};

struct Linear {
  static std::string name() { return "Linear"; }
  static auto value(Value auto a) { return a; }

  template <Value V>
  static V slope(V /*a*/, V /*h*/) {
    return V(1);
  }

  template <Value V>
  static V curvature(V /*a*/, V /*h*/) {
    return V(0);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
