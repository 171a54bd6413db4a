#pragma once

// Microaggregation (Domingo-Ferrer and Mateo-Sanz 2002): a model saves the means of small disjoint
// groups of near rows, instead of the rows.

#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "layerwise/core/matrix.hpp"
#include "layerwise/kernels/stats/undirected.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

inline constexpr Index min_saved_group_size = 5;

// Gaussian weights of each row's links, with a bandwidth from its farthest neighbour.
template <Real T>
Matrix<float> compute_link_weights(Block<const T> distances) {
  auto weights = empty_matrix<float>(distances.rows, distances.cols);
  for (Index r = 0; r < distances.rows; ++r) {
    const T farthest = distances(r, distances.cols - 1);
    for (Index n = 0; n < distances.cols; ++n) {
      const auto ratio = float(farthest > 0 ? distances(r, n) / farthest : 0);
      weights(r, n) = std::exp(-4 * ratio * ratio);
    }
  }
  return weights;
}

// A partition of the nodes of a graph.
class RowGroups {
 public:
  // Merges each group of under `min_size` rows, the smallest first, into the group that it is most
  // strongly linked to. `weights` is symmetric, and node r stands for `row_counts[r]` equal rows.
  // Only a group without outward links stays smaller, so give each node `min_size - 1` or more.
  RowGroups(const SparseMatrix& weights, std::vector<Index> row_counts, Index min_size)
      : group_of_row_(weights.rows()), row_counts_(std::move(row_counts)) {
    std::ranges::iota(group_of_row_, Index{0});
    std::vector<std::vector<Index>> members;
    for (const Index row : group_of_row_) members.push_back({row});
    auto sizes = row_counts_;
    for (Index size = 1; size < min_size; ++size) {
      for (Index group = 0; group < weights.rows(); ++group) {
        if (sizes[group] != size) continue;
        const Index target = find_merge_target(weights, members[group], sizes);
        if (target == group) continue;
        for (const Index row : members[group]) group_of_row_[row] = target;
        members[target].append_range(std::exchange(members[group], {}));
        sizes[target] += std::exchange(sizes[group], 0);
      }
    }
    for (Index group = 0; group < weights.rows(); ++group) {
      for (const Index row : members[group]) group_of_row_[row] = group_count();
      if (sizes[group] > 0) sizes_.push_back(sizes[group]);
    }
  }

  Index group_count() const { return std::ssize(sizes_); }
  Index get_group(Index row) const { return group_of_row_[row]; }

  // Returns a row for each group: the mean of its rows of `x`.
  template <Real T>
  Matrix<T> compute_means(Block<const T> x) const {
    auto means = empty_matrix<T>(group_count(), x.cols);
    fill(block_of(means), 0);
    for (Index r = 0; r < x.rows; ++r) {
      const T share = T(row_counts_[r]) / T(sizes_[get_group(r)]);
      T* mean = block_of(means).row(get_group(r));
      for (Index c = 0; c < x.cols; ++c) mean[c] += share * x(r, c);
    }
    return means;
  }

 private:
  // Dividing by the squared size keeps the groups small.
  Index find_merge_target(const SparseMatrix& weights, const std::vector<Index>& members,
                          const std::vector<Index>& sizes) const {
    const Index group = get_group(members[0]);
    std::map<Index, double> affinities{{group, 0}};
    for (const Index row : members) {
      const auto links = weights.row(row);
      for (Index i = 0; i < links.size; ++i) {
        const Index other = get_group(links.columns[i]);
        if (other != group)
          affinities[other] += links.values[i] / std::pow(double(sizes[other]), 2);
      }
    }
    return std::ranges::max_element(affinities, {}, [](const auto& entry) { return entry.second; })
        ->first;
  }

  std::vector<Index> group_of_row_;
  std::vector<Index> row_counts_;
  std::vector<Index> sizes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
