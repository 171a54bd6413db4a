#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <string>

#include "layerwise/core/concepts.hpp"
#include "layerwise/core/input.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Returns the largest difference between `gradient` and central differences of `objective()`,
/// relative to the gradient's largest entry. `objective` must read `model`'s parameters. Use double
/// precision. `worst_parameter`, if not null, receives the name of the parameter with that
/// difference.
template <class M, Real T>
double gradient_error(M& model, const std::map<std::string, Matrix<T>>& gradient,
                      const std::function<double()>& objective,
                      std::string* worst_parameter = nullptr) {
  constexpr T step = std::same_as<T, double> ? T(1e-6) : T(1e-2);
  double worst = 0;
  double largest = 0;
  for (const auto& entry : gradient) {
    auto values = model.parameters()[entry.first];
    const auto claimed = block_of(entry.second);
    const Index stride = values.dimension() == 2 ? values.strides()[0] : 0;
    for (Index r = 0; r < claimed.rows; ++r) {
      for (Index c = 0; c < claimed.cols; ++c) {
        T& value = values.data()[r * stride + c];
        const T before = value;
        value = before + step;
        const double higher = objective();
        value = before - step;
        const double difference = std::abs((higher - objective()) / (2 * step) - claimed(r, c));
        value = before;
        if (worst_parameter != nullptr && worst < HUGE_VAL && !(difference <= worst))
          *worst_parameter = entry.first;
        worst = std::isnan(difference) ? HUGE_VAL : std::max(worst, difference);
        largest = std::max<double>(largest, std::abs(claimed(r, c)));
      }
    }
  }
  return worst == 0 ? 0 : worst / largest;
}

/// As above, for a fitted layer's own loss on `batch`. For an energy-based layer, the objective is
/// the mean free energy of the batch minus that of as many samples.
template <Layer L, Input X>
double gradient_error(L& layer, const X& batch, std::string* worst_parameter = nullptr) {
  if constexpr (requires { layer.gradient(batch, layer.sample(1)), layer.free_energy(batch); }) {
    const auto mean_energy = [&](const auto& rows) {
      const auto energies = layer.free_energy(rows);
      return std::accumulate(energies.begin(), energies.end(), 0.0) / double(energies.size());
    };
    const auto fantasies = layer.sample(as_rows<float>(batch).rows(), {.sweeps = 10});
    return gradient_error(
        layer, layer.gradient(batch, fantasies),
        [&] { return mean_energy(batch) - mean_energy(fantasies); }, worst_parameter);
  } else {
    return gradient_error(
        layer, layer.gradient(batch), [&] { return layer.loss(batch); }, worst_parameter);
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI
