#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "layerwise/policies/activations.hpp"

namespace layerwise::inline LAYERWISE_ABI {

template <Value V>
struct LossTerms {
  V value;
  V slope;  // with respect to the decoder's output r
};

/// A reconstruction loss. `terms(r, target)` returns the loss of one decoder output r and its
/// derivative, and `output(r)` the reconstruction. Targets are scaled into `domain`. The optional
/// `initial_bias(mean)` returns the r that reconstructs `mean`. DeepAutoencoder also needs `Mean`,
/// which is `output` as an Activation.
template <class L>
concept Loss = requires(float v) {
  { L::name() } -> std::convertible_to<std::string>;
  { L::domain } -> std::convertible_to<Domain>;
  { L::output(v) } -> std::convertible_to<float>;
  { L::terms(v, v) } -> std::same_as<LossTerms<float>>;
};

namespace detail {

/// The logit, clamped to stay finite so that a constant column can still be learned.
inline double log_odds(double probability) {
  const double p = std::clamp(probability, 1e-5, 1 - 1e-5);
  return std::log(p / (1 - p));
}

template <Activation Output>
struct SquaredErrorOn {
  using Mean = Output;
  static auto output(Value auto r) { return Output::value(r); }

  template <Value V>
  static LossTerms<V> terms(V r, V target) {
    const V prediction = Output::value(r);
    const V error = prediction - target;
    return {error * error, V(2) * error * Output::slope(r, prediction)};
  }
};

}  // namespace detail

/// (r - target) 2, for real targets.
struct SquaredError : detail::SquaredErrorOn<Linear> {
  static constexpr Domain domain = Domain::real;
  static std::string name() { return "SquaredError"; }
  static double initial_bias(double mean) { return mean; }
};

// The next two clamp their initial bias away from saturation, where the gradient vanishes.

struct SigmoidSquaredError : detail::SquaredErrorOn<Sigmoid> {
  static constexpr Domain domain = Domain::unit_interval;
  static std::string name() { return "SigmoidSquaredError"; }
  static double initial_bias(double mean) {
    return detail::log_odds(std::clamp(mean, 0.002, 0.998));
  }
};

struct SoftplusSquaredError : detail::SquaredErrorOn<Softplus> {
  static constexpr Domain domain = Domain::non_negative;
  static std::string name() { return "SoftplusSquaredError"; }

  static double initial_bias(double mean) {
    const double level = std::max(mean, 0.002);
    return level + std::log(-std::expm1(-level));
  }
};

/// Binary cross-entropy on the logit r, for targets in [0, 1].
struct CrossEntropy {
  using Mean = Sigmoid;
  static constexpr Domain domain = Domain::unit_interval;
  static std::string name() { return "CrossEntropy"; }
  static double initial_bias(double mean) { return detail::log_odds(mean); }
  static auto output(Value auto r) { return math::sigmoid(r); }

  template <Value V>
  static LossTerms<V> terms(V r, V target) {
    // One exponential serves both the loss and its derivative, and cannot overflow.
    const V small = math::exp(-math::abs(r));
    const V prediction = math::select(r < V(0), small, V(1)) / (V(1) + small);
    return {math::max(r, V(0)) - r * target + math::log1p(small), prediction - target};
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
