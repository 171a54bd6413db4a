#pragma once

#include <array>
#include <cmath>
#include <string>

#include "layerwise/core/allowed.hpp"
#include "layerwise/kernels/train/update_rule.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Stochastic gradient descent. In every rule, `highest_rate` is where the learning-rate search
/// starts.
struct SGD {
  static constexpr std::size_t moments = 0;
  static constexpr double highest_rate = 1;
  static constexpr bool subtracts_gradient = true;
  static std::string name() { return "SGD"; }

  template <Value V>
  auto stepper(double rate, Index /*count*/) const {
    return [step = math::constant<V>(rate)](V gradient, std::array<V, 0>& /*moments*/) {
      return step * gradient;
    };
  }
};

/// SGD with classical momentum (Polyak 1964).
struct Momentum {
  double momentum = 0.9;

  static constexpr std::size_t moments = 1;
  static constexpr double highest_rate = 0.3;
  static std::string name() { return "Momentum"; }
  void describe(auto& fields) { fields.option("momentum", momentum, at_least(0).below(1)); }

  template <Value V>
  auto stepper(double rate, Index /*count*/) const {
    return [step = math::constant<V>(rate), keep = math::constant<V>(momentum)](
               V gradient, std::array<V, 1>& velocity) {
      velocity[0] = keep * velocity[0] + gradient;
      return step * velocity[0];
    };
  }
};

/// Adam (Kingma and Ba 2015, algorithm 1).
struct Adam {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;

  static constexpr std::size_t moments = 2;
  static constexpr double highest_rate = 0.03;
  static std::string name() { return "Adam"; }

  void describe(auto& fields) {
    fields.option("beta1", beta1, at_least(0).below(1));
    fields.option("beta2", beta2, at_least(0).below(1));
    fields.option("epsilon", epsilon, at_least(1e-30));
  }

  template <Value V>
  auto stepper(double rate, Index count) const {
    // The bias corrections are folded into the step size and epsilon.
    const double root = std::sqrt(1 - std::pow(beta2, double(count)));
    const V step = math::constant<V>(rate * root / (1 - std::pow(beta1, double(count))));
    const V floor = math::constant<V>(epsilon * root);
    const V one_minus_beta1 = math::constant<V>(1 - beta1);
    const V one_minus_beta2 = math::constant<V>(1 - beta2);
    return [=](V gradient, std::array<V, 2>& mean) {
      mean[0] += one_minus_beta1 * (gradient - mean[0]);
      mean[1] += one_minus_beta2 * (gradient * gradient - mean[1]);
      return step * mean[0] / (math::sqrt(mean[1]) + floor);
    };
  }
};

/// Adam with decoupled weight decay (Loshchilov and Hutter 2019) on every parameter, as in PyTorch.
struct AdamW {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;

  static constexpr std::size_t moments = Adam::moments;
  static constexpr double highest_rate = Adam::highest_rate;
  static std::string name() { return "AdamW"; }

  void describe(auto& fields) {
    fields.option("beta1", beta1, at_least(0).below(1));
    fields.option("beta2", beta2, at_least(0).below(1));
    fields.option("epsilon", epsilon, at_least(1e-30));
    fields.option("weight_decay", weight_decay, at_least(0));
  }

  template <Value V>
  auto stepper(double rate, Index count) const {
    return [adam = Adam{beta1, beta2, epsilon}.stepper<V>(rate, count),
            decay = math::constant<V>(rate * weight_decay)](V gradient, std::array<V, 2>& mean,
                                                            V weight) {
      return adam(gradient, mean) + decay * weight;
    };
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
