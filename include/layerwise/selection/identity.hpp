#pragma once

#include <nlohmann/json.hpp>

#include "layerwise/kernels/stats/hash.hpp"
#include "layerwise/selection/criterion.hpp"
#include "layerwise/selection/search_options.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns everything that determines a trial's result besides its layers. The trial count of a
// single-depth search is omitted, so that it can be extended.
inline nlohmann::json search_identity(const Criterion& criterion, const SearchOptions& options,
                                      bool greedy) {
  Hash data;
  data.add(criterion.settings.data(), std::ssize(criterion.settings));
  for (const auto& fold : criterion.folds) {
    data.add_rows(fold.source);
    data.add_rows(fold.target);
  }
  return {{"criterion", criterion.name},
          {"data", text(std::hex, data.value())},
          {"drop_below", options.drop_below.value_or(0)},
          {"greedy_keep", greedy ? options.keep : 0},
          {"greedy_trials", greedy ? options.trials : 0},
          {"pilots", options.pilots},
          {"quasi_random", options.sampling == Sampling::quasi_random},
          {"seed", options.seed},
          {"snapshots", options.snapshots},
          {"spread", criterion.spread}};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
