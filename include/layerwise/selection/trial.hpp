#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "layerwise/selection/named_options.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The record of one stack that a search evaluated.
///
/// A journal stores it as one line of JSON, with these members as keys and `number` as "trial". The
/// journal's first line holds the criterion's name, a hash of its rows and labels, and the options
/// that affect results. A truncated last line is discarded.
struct Trial {
  enum class Status { finished, dropped, failed };

  Index number = 0;
  Index depth = 0;                // in a greedy search, from 0
  std::optional<Index> parent{};  // the trial whose layers lie below this one's
  Index seed = 0;
  std::string stack{};     // its name
  NamedOptions options{};  // without unset optionals
  Status status = Status::finished;
  std::optional<double> score{};  // the best of `scores`; none if it failed
  std::vector<double> scores{};   // one per snapshot
  std::optional<Index> epochs{};  // of the best snapshot
  std::string error{};
  double seconds = 0;

  friend std::ostream& operator<<(std::ostream& out, const Trial& trial) {
    out << "trial " << trial.number << ": " << trial.stack;
    if (!trial.score) return out << " failed: " << trial.error;
    out << " scores " << *trial.score;
    if (trial.epochs) out << " at epoch " << *trial.epochs;
    return out << (trial.status == Status::dropped ? ", dropped" : "");
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
