#pragma once

#include <optional>

#include "layerwise/core/function_ref.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The result of a short training run at one learning rate.
struct Probe {
  double loss = 0;
  bool diverged = false;
  bool learned = true;  // false on a plateau, where the lowest rate would look best
};

// Learning-rate search. Divides `rate` by 3 until a probe no longer diverges, and then while the
// loss improves, since rates just below divergence are often stable but poor. Returns the best
// rate, or nullopt if every probe diverges.
inline std::optional<double> search_rate(double rate, FunctionRef<Probe(double)> probe) {
  constexpr int max_probes = 20;
  std::optional<double> best_rate;
  double best_loss = 0;
  double last_loss = 0;
  int improvement_count = 0;
  int increase_count = 0;  // consecutive
  for (int i = 0; i < max_probes; ++i, rate /= 3) {
    const Probe result = probe(rate);
    const bool is_valid = !result.diverged && (result.learned || !best_rate);
    const bool decreased = is_valid && result.loss < last_loss;
    last_loss = result.loss;
    if (is_valid && (!best_rate || result.loss < best_loss)) {
      improvement_count += int(best_rate.has_value());
      best_rate = rate;
      best_loss = result.loss;
      increase_count = 0;
    } else if (best_rate) {
      // High rates are noisy, so one increase ends the search only after two improvements.
      increase_count = decreased ? 0 : increase_count + 1;
      if (increase_count == (improvement_count < 2 ? 2 : 1)) break;
    }
  }
  return best_rate;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
