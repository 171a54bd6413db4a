#pragma once

#include <algorithm>
#include <cmath>

#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Writes the probabilities of one row of scores, and returns the log of their normaliser.
template <Real T>
T softmax(ConstBlock<T> scores, T* out) {
  const T highest = *std::max_element(scores.data, scores.data + scores.cols);
  const auto sum = static_cast<T>(sum_cells<T>({0, 1}, {0, scores.cols}, [=](Cells<T> at) {
    const auto weight = math::exp(at(scores) - highest);
    at.store(out, weight);
    return weight;
  }));
  for_cells<T>({0, 1}, {0, scores.cols}, [=](Cells<T> at) { at.store(out, at.load(out) / sum); });
  return highest + std::log(sum);
}

// Turns each row of scores into probabilities.
template <Real T>
void softmax_rows(Block<T> scores) {
  for (Index r = 0; r < scores.rows; ++r) softmax<T>(scores.row_range({r, r + 1}), scores.row(r));
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
