#pragma once

// `auto` and `deep` for rows that are an encoder's output.

#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/recipes/plan.hpp"
#include "layerwise/recipes/views.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// An encoder's directions already carry meaning, so the columns are not rescaled. Two diffusion
// maps find few large classes and many small ones. No view assumes that classes have equal sizes.
inline AnyStack make_embedding_views(const RecipePlan& plan) {
  const auto fine =
      graph_view({.components = 96, .neighbours = 16, .diffusion = 0.95, .seed = plan.seed});
  const auto coarse = graph_view({.seed = plan.seed});
  return {TransductivePCA{{.limit = 256}}, Spherize{},
          mixture({{0.3, Spherize{}}, {0.5, fine}, {0.2, coarse}})};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
