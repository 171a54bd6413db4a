#pragma once

// The layer types that a saved Recipe may name. Add each type that a recipe starts to use. Never
// remove one that a release has used, since saved files name it.

#include "layerwise/layers/clusters/granularity.hpp"
#include "layerwise/layers/clusters/self_taught.hpp"
#include "layerwise/layers/networks/contrastive.hpp"
#include "layerwise/layers/scaling/keep_columns.hpp"
#include "layerwise/layers/scaling/shrink.hpp"
#include "layerwise/network/encoders.hpp"
#include "layerwise/recipes/any_side_by_side.hpp"
#include "layerwise/recipes/recipe.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

using RecipeRegistry = LayerRegistry<AnyLayer>;

inline void register_single_layers(RecipeRegistry& registry) {
  registry.add<Balance, ContrastNormalize, KeepColumns, PowerTransform, RowNormalize, ScaleNonZeros,
               SelectActive, Shrink, Spherize, Standardize, TfIdf>();
  registry.add<ClassWhiten, NeighbourWhiten, PCA, ZCA>();
  registry.add<Granularity, KMeansEnsemble, SpectralEmbedding, Typicality>();
  registry.add<CAE<>, DAE<Rectifier, CrossEntropy>, DAE<Rectifier, SigmoidSquaredError, SGD>,
               DAE<Rectifier, SquaredError, GaussianNoise>, DAE<Sigmoid, SquaredError>,
               SpikeSlabRBM<>>();
  registry
      .add<EachSet<Balance>, EachSet<Standardize>, EachSet<Tame>,
           SourceAndTarget<DAE<Rectifier, CrossEntropy, L1>>, SourceAndTarget<SelectActive>,
           SourceAndTarget<UniformizeNonZeros>, Transductive<Balance>, Transductive<PCA>,
           Transductive<PowerTransform>, Transductive<SelectActive>, Transductive<Standardize>>();
  using Norm = BatchNorm<Rectifier>;
  registry.add<Contrastive<Network<Dense, Norm, Dense, Norm, Dense>, Distortions<SwappedCells>>,
               Contrastive<Network<ImageEncoder, Dense, Norm, Dense>,
                           Distortions<Reorient, Affine, Elastic, Crop, Mirror, Colour>>>();
}

// Returns the stack that `part` wraps, or else a stack of `part` alone.
inline AnyStack unwrap_stack(AnyLayer part) {
  auto* stack = part.as<AnyStack>();
  return stack != nullptr ? std::move(*stack) : AnyStack{std::move(part)};
}

inline void register_composites(RecipeRegistry& registry) {
  using Parts = RecipeRegistry::Parts;
  registry.add_composite("Stack", [](Parts parts) {
    AnyStack stack;
    for (auto& part : parts) stack.add(std::move(part));
    return AnyLayer(std::in_place, std::move(stack));
  });
  registry.add_composite("SideBySide",
                         [](Parts parts) -> AnyLayer { return AnySideBySide(std::move(parts)); });
  registry.add_composite("Patches", [](Parts parts) -> AnyLayer {
    return Patches<AnyStack>({}, unwrap_stack(std::move(parts[0])));
  });
  registry.add_composite("SelfTaught", [](Parts parts) -> AnyLayer {
    return SelfTaught(unwrap_stack(parts.front()), unwrap_stack(parts.back()));
  });
  registry.add_composite("Transductive", [](Parts parts) -> AnyLayer {
    return Transductive<AnyLayer>(std::move(parts[0]));
  });
}

LAYERWISE_ONCE AnyStack make_recipe_layers(const std::string& stack_name) {
  if (stack_name == AnyStack().name()) return {};
  RecipeRegistry registry("a layer type of any recipe");
  register_single_layers(registry);
  register_composites(registry);
  auto stack = unwrap_stack(registry.make_layer(stack_name));
  if (stack.name() == stack_name) return stack;
  throw InvalidInput("a recipe's layers are ", stack_name.substr(0, 200), "; allowed: a stack");
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
