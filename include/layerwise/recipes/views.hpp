#pragma once

// Unsupervised embeddings of a target's cluster structure, which the recipes concatenate.

#include <cmath>
#include <initializer_list>
#include <utility>
#include <vector>

#include "layerwise/layers/any_stack.hpp"
#include "layerwise/layers/clusters/k_means_ensemble.hpp"
#include "layerwise/layers/clusters/spectral_embedding.hpp"
#include "layerwise/layers/scaling/spherize.hpp"
#include "layerwise/recipes/any_side_by_side.hpp"
#include "layerwise/stack.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Cluster memberships under an ensemble of k-means runs, centred and of unit length.
inline auto cluster_view(std::int64_t seed = 0) {
  return Stack{KMeansEnsemble{{.seed = seed, .min_centre_rows = detail::min_saved_group_size}},
               Spherize{}};
}

/// A spectral embedding of the nearest-neighbour graph, whose nodes are means of several rows.
inline auto graph_view(SpectralEmbeddingOptions options = {}) {
  options.min_node_rows = std::max(options.min_node_rows, detail::min_saved_group_size);
  return Stack{SpectralEmbedding{options}, Spherize{}};
}

namespace detail {

// A large neighbour count connects subclusters of a class that a finer graph separates.
inline auto wide_graph_view(std::int64_t seed) {
  return graph_view({.neighbours = 200, .decay = 0.5, .diffusion = 0.9, .seed = seed});
}

// A view, and the weight of its term in an inner product. A weight of 0 omits the view.
struct WeightedView {
  double weight;
  AnyStack view;
};

inline AnyStack mixture(std::initializer_list<WeightedView> views) {
  std::vector<AnyLayer> parts;
  std::vector<double> factors;
  for (const auto& [weight, view] : views) {
    if (weight == 0) continue;
    parts.emplace_back(std::in_place, view);
    factors.push_back(std::sqrt(weight));
  }
  return AnySideBySide(std::move(parts), std::move(factors));
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
