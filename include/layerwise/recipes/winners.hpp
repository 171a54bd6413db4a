#pragma once

// The five recipes that won the 2011 challenge, each named after its data set, and their template.

#include <algorithm>

#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/energy/spike_slab.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/scaling/contrast_normalize.hpp"
#include "layerwise/layers/scaling/scale_non_zeros.hpp"
#include "layerwise/layers/scaling/select_active.hpp"
#include "layerwise/layers/scaling/uniformize.hpp"
#include "layerwise/stack.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The size of the source, which the published widths are cut to. By default, none is cut.
struct SourceSize {
  Index rows = max_width;
  Index cols = max_width;
  bool hypersparse = false;  // whether nearly all columns are empty; `cols` then counts the others

  /// At most one unit for every `rows_each` rows, but 32 for any source.
  Index units(Index published, Index rows_each = 32) const {
    return std::min(published, std::max<Index>(rows / rows_each, 32));
  }

  Index components(Index published) const { return std::min({published, rows, cols}); }
};

namespace detail {

inline TransductivePCA whitened_on_target(Index components) {
  return TransductivePCA{{.components = components, .whiten = true}};
}

}  // namespace detail

using Classic = Stack<PCA, DAE<Rectifier, CrossEntropy>, TransductivePCA>;

inline Classic classic(std::int64_t seed = 0, Precision precision = Precision::float32) {
  return Classic{PCA{},
                 DAE<Rectifier, CrossEntropy>{{.training = {.seed = seed, .precision = precision}}},
                 TransductivePCA{{.components = 8}}};
}

using Avicenna = Stack<PCA, DAE<Sigmoid, SquaredError>, TransductivePCA>;

/// For a table of engineered features.
inline Avicenna avicenna(SourceSize size = {}, std::int64_t seed = 0,
                         Precision precision = Precision::float32) {
  return Avicenna{PCA{{.components = size.components(75), .whiten = true}},
                  DAE<Sigmoid, SquaredError>{{.hidden = size.units(600),
                                              .noise = {0.3},
                                              .tied = true,
                                              .training = {.seed = seed, .precision = precision}}},
                  detail::whitened_on_target(7)};
}

using Harry = Stack<SourceAndTarget<UniformizeNonZeros>,
                    SourceAndTarget<DAE<Rectifier, CrossEntropy, L1>>, TransductivePCA>;

/// For sparse counts. It needs the target at `fit`.
inline Harry harry(SourceSize size = {}, std::int64_t seed = 0,
                   Precision precision = Precision::float32) {
  return Harry{SourceAndTarget<UniformizeNonZeros>{},
               SourceAndTarget<DAE<Rectifier, CrossEntropy, L1>>{
                   {.hidden = size.units(5000),
                    .noise = {0.5},
                    .training = {.seed = seed, .precision = precision}}},
               detail::whitened_on_target(3)};
}

using Rita = Stack<ContrastNormalize, PCA, SpikeSlabRBM<>, TransductivePCA>;

/// For whole images.
inline Rita rita(SourceSize size = {}, std::int64_t seed = 0,
                 Precision precision = Precision::float32) {
  return Rita{ContrastNormalize{}, PCA{{.components = size.components(size.units(1000))}},
              SpikeSlabRBM<>{
                  {.hidden = size.units(1000),
                   .pool = 9,
                   .training = {.batch = 16, .rate = 1e-3, .seed = seed, .precision = precision}}},
              detail::whitened_on_target(4)};
}

using Sylvester = Stack<PCA, CAE<>, CAE<>, TransductivePCA>;

/// For a table with a few strong factors.
inline Sylvester sylvester(SourceSize size = {}, std::int64_t seed = 0,
                           Precision precision = Precision::float32) {
  const CAE<> contractive{
      {.hidden = 6, .penalty = {0.2}, .training = {.seed = seed, .precision = precision}}};
  return Sylvester{PCA{{.components = size.components(8), .whiten = true}}, contractive,
                   contractive, detail::whitened_on_target(3)};
}

using Terry = Stack<SourceAndTarget<SelectActive>, ScaleNonZeros,
                    DAE<Rectifier, SigmoidSquaredError, SGD>, TransductivePCA>;

/// For bags of words. It needs the target at `fit`.
inline Terry terry(SourceSize size = {}, std::int64_t seed = 0,
                   Precision precision = Precision::float32) {
  return Terry{SourceAndTarget<SelectActive>{}, ScaleNonZeros{{.per_feature = false}},
               DAE<Rectifier, SigmoidSquaredError, SGD>{
                   {.hidden = size.units(5000, 1),
                    .noise = {0.5},
                    .training = {.batch = 10, .rate = 0.03, .seed = seed, .precision = precision}}},
               TransductivePCA{{.components = 4}}};
}

}  // namespace layerwise::inline LAYERWISE_ABI
