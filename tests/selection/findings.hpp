#pragma once

#include <string>

#include "layerwise/selection.hpp"

namespace support {

/// All that a search found, but for how long it took.
inline std::string findings(const layerwise::SearchResult& result) {
  std::string lines = layerwise::text(result.winner.number, ' ', result.best, '\n');
  for (auto trial : result.trials) {
    trial.seconds = 0;
    lines += layerwise::detail::trial_line(trial);
  }
  return lines;
}

}  // namespace support
