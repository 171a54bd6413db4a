#pragma once

#include <map>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "layerwise/labelling/metric.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

struct CandidatePool {
  std::vector<Index> rows;     // ascending
  std::vector<float> weights;  // how often each row's value occurred in the sample
};

// Samples rows at random until `max_size` have distinct `hashes`. It skips `blocked` hashes.
inline CandidatePool sample_distinct_rows(const Vector<Index>& hashes,
                                          const std::unordered_set<Index>& blocked,
                                          Index max_size) {
  std::unordered_map<Index, Index> row_by_hash;
  std::map<Index, float> counts;
  for (const Index row : Random().permutation(std::ssize(hashes))) {
    if (std::ssize(counts) == max_size) break;
    if (!blocked.contains(hashes(row)))
      ++counts[row_by_hash.emplace(hashes(row), row).first->second];
  }
  CandidatePool pool;
  for (const auto& [row, count] : counts) {
    pool.rows.push_back(row);
    pool.weights.push_back(count);
  }
  return pool;
}

// Greedy facility location: selects `count` rows of `pool` that minimise the weighted sum of each
// row's squared distance to its nearest labelled or selected row. It prefers dense clusters without
// labels to outliers.
inline std::vector<Index> select_covering_rows(Block<const float> pool,
                                               std::span<const float> weights,
                                               Block<const float> labelled, Index count) {
  const Index size = pool.rows;
  Buffer<float> distances(size, size);
  std::vector<float> nearest(size, 1);  // capped at half the mean squared distance
  parallel_ranges(size, double(size + labelled.rows) * double(pool.cols), [&](Range local_range) {
    compute_squared_distances(pool.row_range(local_range), pool,
                              distances.view().row_range(local_range));
    Buffer<float> chunk_distances;
    for_each_chunk({0, labelled.rows}, 256, [&](Range rows) {
      compute_squared_distances(pool.row_range(local_range), labelled.row_range(rows),
                                chunk_distances.resize(local_range.size(), rows.size()));
      for (Index r = local_range.begin; r < local_range.end; ++r) {
        const std::span row(&chunk_distances(r - local_range.begin, 0), rows.size());
        nearest[r] = std::min(nearest[r], std::ranges::min(row));
      }
    });
  });
  const auto compute_gain = [&](Index row) {
    return sum_cells<float>({row, row + 1}, {0, size}, [&, all = distances.view()](auto at) {
      return at.load(weights.data()) * math::max(at.load(nearest.data()) - at(all), Pack<float>(0));
    });
  };
  // Lazy evaluation (Minoux 1978): gains only decrease, so a recomputed maximum is the true one.
  std::priority_queue<std::pair<double, Index>> gains;
  for (Index row = 0; row < size; ++row) gains.emplace(compute_gain(row), row);
  std::vector<Index> picked;
  while (std::ssize(picked) < count) {
    const Index row = gains.top().second;
    gains.pop();
    if (const double gain = compute_gain(row); !gains.empty() && gain < gains.top().first) {
      gains.emplace(gain, row);
      continue;
    }
    picked.push_back(row);
    for (Index r = 0; r < size; ++r) nearest[r] = std::min(nearest[r], distances(row, r));
  }
  return picked;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
