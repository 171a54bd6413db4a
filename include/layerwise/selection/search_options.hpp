#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "layerwise/core/communicator.hpp"
#include "layerwise/selection/space.hpp"
#include "layerwise/selection/trial.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct SearchOptions {
  Index trials = 20;  // per depth, in a greedy search
  Index keep = 2;     // beam width of a greedy search
  /// Layers appended to each trial for scoring only. A greedy search does not extend them.
  Space top{};
  /// Ascending epochs at which to score the highest layer that is trained by gradient descent.
  std::vector<Index> snapshots{};
  /// Pruning. The first `pilots` trials run to completion. A later trial is dropped at a snapshot
  /// where at least this fraction of them scored higher. Unset disables pruning.
  std::optional<double> drop_below = 0.5;
  Index pilots = 8;
  Sampling sampling = Sampling::random;
  std::int64_t seed = 0;
  std::filesystem::path journal{};
  /// Called as each trial ends, by one thread at a time.
  std::function<void(const Trial&)> on_trial{};
  /// Maximum concurrent trials, each on one thread. With 1, each trial uses all threads.
  std::optional<Index> at_once{};
  Index memory_budget = Index{1} << 30;  // maximum bytes cached per layer output
  const Communicator* ranks = nullptr;   // the processes to spread the trials over

  void describe(Fields& fields) {
    fields.option("trials", trials, at_least(1).at_most(1e6));
    fields.option("keep", keep, at_least(1));
    fields.option("drop_below", drop_below, above(0).at_most(1));
    fields.option("pilots", pilots, at_least(1));
    fields.choice("sampling", sampling, {"random", "quasi_random"});
    fields.option("at_once", at_once, at_least(1));
    fields.option("memory_budget", memory_budget, at_least(0));
    Index before = 0;
    for (Index& epoch : snapshots) {
      fields.option("a snapshot", epoch, above(double(std::exchange(before, epoch))).at_most(1e9));
    }
  }
};

struct SearchResult {
  AnyStack best;  // the winner, not fitted
  Trial winner;
  std::vector<Trial> trials;  // by trial index
};

}  // namespace layerwise::inline LAYERWISE_ABI
