#pragma once

#include <cmath>
#include <functional>

#include "layerwise/kernels/train/array_maths.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// A model with density proportional to exp(-energy). For an (n, d) input, `energy` returns shape
/// (n, 1), and `energy_slope` its gradient, of shape (n, d).
template <class M, class T = M::value_type>
concept SmoothEnergy = requires(const M& model, const Matrix<T>& rows) {
  { model.energy(rows) } -> std::same_as<Matrix<T>>;
  { model.energy_slope(rows) } -> std::same_as<Matrix<T>>;
};

/// Hamiltonian Monte Carlo (Duane et al. 1987), with one chain per row. Each chain has its own step
/// size, so results are independent of the thread count.
template <Real T>
struct HamiltonianChains {
  static constexpr double target_acceptance = 0.9;
  static constexpr T first_step_size = T(0.05);

  Matrix<T> positions;
  Matrix<T> step_sizes;  // shape (chains, 1)

  /// Proposes the result of `leaps` leapfrog steps, and applies the Metropolis test.
  /// `noise.normal(cols)` and `noise.uniform(cols)` return one row per chain. Returns each chain's
  /// acceptance probability.
  template <SmoothEnergy M, class Source>
  Matrix<T> move(const M& model, Index leaps, Source& noise) {
    const auto advance = [](auto value, auto rate, auto step) { return value + rate * step; };
    const auto total_energy = [&](const Matrix<T>& at, const Matrix<T>& momenta) {
      const auto kinetic = row_sums(elementwise([](auto p) { return p * p / T{2}; }, momenta));
      return elementwise(std::plus{}, model.energy(at), kinetic);
    };
    // Jitter the step size: a fixed trajectory length could be periodic.
    const auto steps = elementwise([](auto size, auto u) { return size * (u / T{2} + T(0.75)); },
                                   step_sizes, noise.uniform(1));
    const auto kicks = elementwise(std::negate{}, steps);
    const auto half_kicks = elementwise([](auto kick) { return kick / T{2}; }, kicks);

    Matrix<T> proposals = positions;
    Matrix<T> momenta = noise.normal(block_of(proposals).cols);
    const auto before = total_energy(proposals, momenta);
    for (Index leap = 0; leap <= leaps; ++leap) {
      if (leap > 0) proposals = elementwise(advance, proposals, momenta, steps);
      momenta = elementwise(advance, momenta, model.energy_slope(proposals),
                            leap == 0 || leap == leaps ? half_kicks : kicks);
    }
    return accept(proposals, before, total_energy(proposals, momenta), noise.uniform(1));
  }

  /// Adapts the step sizes towards the target acceptance rate. The chains are exact only once
  /// adaptation stops.
  void adapt_step_sizes(const Matrix<T>& probabilities) {
    step_sizes = elementwise(
        [](auto size, auto probability) {
          using V = decltype(size);
          const V factor = math::exp((probability - T(target_acceptance)) * T(0.1));
          return math::clamp(size * factor, V(T(1e-6)), V(T(1e3)));
        },
        step_sizes, probabilities);
  }

 private:
  Matrix<T> accept(const Matrix<T>& proposals, const Matrix<T>& before, const Matrix<T>& after,
                   const Matrix<T>& uniform) {
    Matrix<T> probabilities = before;
    for (Index r = 0; r < block_of(proposals).rows; ++r) {
      const T gain = before(r, 0) - after(r, 0);
      probabilities(r, 0) = std::isfinite(gain) ? std::exp(std::min(gain, T{0})) : 0;
      if (uniform(r, 0) >= probabilities(r, 0)) continue;
      copy(block_of(proposals).row_range({r, r + 1}), block_of(positions).row_range({r, r + 1}));
    }
    return probabilities;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
