#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// How many of one class's held-out labels were predicted.
struct ClassRecall {
  int class_id = 0;
  Index held_out_count = 0;  // at least 1
  Index correct_count = 0;

  double get_recall() const { return double(correct_count) / double(held_out_count); }
};

/// The result of cross-validation on the labelled rows.
struct Validation {
  Index held_out_count = 0;  // 0 if no class has two labels; the other fields are then not set
  double accuracy = 0;       // the mean recall, weighted by the estimated class proportions
  double accuracy_low = 0;   // the bounds of its 95% confidence interval
  double accuracy_high = 1;
  std::vector<ClassRecall> recalls{};  // of the classes with a held-out label, by ascending id
};

namespace detail::labelling {

// `recalls` and `proportions` have an entry for every class. The interval is Wilson's (1927), at
// Kish's effective sample size.
inline Validation summarize_recalls(std::span<const ClassRecall> recalls,
                                    std::span<const double> proportions) {
  Validation result;
  double total_weight = 0;
  double squared_weights = 0;
  for (std::size_t c = 0; c < recalls.size(); ++c) {
    if (recalls[c].held_out_count == 0) continue;
    result.recalls.push_back(recalls[c]);
    result.held_out_count += recalls[c].held_out_count;
    result.accuracy += proportions[c] * recalls[c].get_recall();
    total_weight += proportions[c];
    squared_weights += proportions[c] * proportions[c] / double(recalls[c].held_out_count);
  }
  if (result.held_out_count == 0) return result;
  const double accuracy = result.accuracy /= total_weight;
  const double ratio = 1.96 * 1.96 * squared_weights / (total_weight * total_weight);  // z^2 / n
  const double margin = std::sqrt(ratio * accuracy * (1 - accuracy) + ratio * ratio / 4);
  result.accuracy_low = std::clamp((accuracy + ratio / 2 - margin) / (1 + ratio), 0.0, accuracy);
  result.accuracy_high = std::clamp((accuracy + ratio / 2 + margin) / (1 + ratio), accuracy, 1.0);
  return result;
}

}  // namespace detail::labelling
}  // namespace layerwise::inline LAYERWISE_ABI
