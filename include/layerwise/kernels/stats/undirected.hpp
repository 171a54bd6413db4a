#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "layerwise/core/sparse.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the symmetrised weight matrix of a k-nearest-neighbour graph. Mutual neighbours get the
// sum of both weights.
inline SparseMatrix undirected(Block<const Index> neighbours, Block<const float> weights) {
  std::vector<std::vector<std::pair<std::int32_t, float>>> links(neighbours.rows);
  for (Index r = 0; r < neighbours.rows; ++r) {
    for (Index n = 0; n < neighbours.cols; ++n) {
      links[r].emplace_back(neighbours(r, n), weights(r, n));
      links[neighbours(r, n)].emplace_back(r, weights(r, n));
    }
  }
  SparseBuilder<float> builder;
  for (auto& row : links) {
    std::ranges::sort(row);
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (i + 1 < row.size() && row[i + 1].first == row[i].first) {
        row[i + 1].second += row[i].second;
      } else {
        builder.add(row[i].first, row[i].second);
      }
    }
    builder.end_row();
  }
  return std::move(builder).finish(neighbours.rows);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
