#pragma once

#include "layerwise/kernels/stats/column_map.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// scores = map(x) weights + bias
template <Real T>
struct LinearScores {
  ColumnMap<T> map;
  Buffer<T> weights, bias;

  // `rows` is a dense block, or a sparse matrix and a selection.
  void compute(Block<T> out, const auto&... rows) const {
    map.times(rows..., weights.view(), out);
    for_cells(out, [=, b = bias.view()](Cells<T> at) { at.store(out, at(out) + at.column(b)); });
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
