#pragma once

#include <numbers>
#include <string>

#include "layerwise/core/random.hpp"
#include "layerwise/policies/losses.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// An RBM unit with pre-activation `a`, including the bias. `log_partition(a)` is the log of the
/// sum over its states of exp(a * state - energy(state, 0)), and its derivative is `mean(a)`.
/// Fine-tuning also needs `Mean`, which is `mean` as an Activation.
template <class U>
concept HiddenUnit = requires(float v, Draw<float> draw) {
  { U::name() } -> std::convertible_to<std::string>;
  { U::mean(v) } -> std::convertible_to<float>;
  { U::sample(v, draw) } -> std::convertible_to<float>;
  { U::log_partition(v) } -> std::convertible_to<float>;
};

/// A visible unit also has an energy term, and a domain that the input is scaled into.
template <class U>
concept VisibleUnit = HiddenUnit<U> && requires(float v) {
  { U::domain } -> std::convertible_to<Domain>;
  { U::energy(v, v) } -> std::convertible_to<float>;
  { U::initial_bias(0.5) } -> std::convertible_to<double>;
};

/// A unit that is sampled exactly from its energy, so that the model has a likelihood.
template <class U>
concept ExactUnit = HiddenUnit<U> && U::is_exact;

/// A Bernoulli unit with mean sigmoid(a).
struct Binary {
  using Mean = Sigmoid;
  static constexpr Domain domain = Domain::unit_interval;
  static constexpr bool is_exact = true;
  static std::string name() { return "Binary"; }
  static double initial_bias(double mean) { return detail::log_odds(mean); }
  static auto mean(Value auto a) { return math::sigmoid(a); }
  static auto log_partition(Value auto a) { return math::softplus(a); }

  template <Value V>
  static V energy(V state, V bias) {
    return -bias * state;
  }

  template <Value V>
  static V sample(V a, Draws<V> auto draw) {
    return math::select(draw.uniform() < mean(a), V(1), V(0));
  }
};

/// A Gaussian unit with variance 1.
struct Gaussian {
  using Mean = Linear;
  static constexpr Domain domain = Domain::real;
  static constexpr bool is_exact = true;
  static std::string name() { return "Gaussian"; }
  static double initial_bias(double mean) { return mean; }
  static auto mean(Value auto a) { return a; }

  template <Value V>
  static V log_partition(V a) {
    return (a * a + math::constant<V>(std::log(2 * std::numbers::pi))) * V(0.5);
  }

  template <Value V>
  static V energy(V state, V bias) {
    return (state - bias) * (state - bias) * V(0.5);
  }

  template <Value V>
  static V sample(V a, Draws<V> auto draw) {
    return a + draw.normal();
  }
};

/// Noisy ReLU (Nair and Hinton 2010): max(0, a + N(0, sigmoid(a))). No energy function gives
/// exactly this, so the free energy is that of the noiseless form, the mode of a rectified
/// Gaussian.
struct NoisyRectified {
  using Mean = Rectifier;
  static constexpr Domain domain = Domain::non_negative;
  static constexpr bool is_exact = false;
  static std::string name() { return "NoisyRectified"; }
  static double initial_bias(double mean) { return mean; }
  static auto mean(Value auto a) { return Rectifier::value(a); }

  template <Value V>
  static V log_partition(V a) {
    return mean(a) * mean(a) * V(0.5);
  }

  template <Value V>
  static V energy(V state, V bias) {
    return Gaussian::energy(state, bias);
  }

  template <Value V>
  static V sample(V a, Draws<V> auto draw) {
    return mean(a + math::sqrt(math::sigmoid(a)) * draw.normal());
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
