#pragma once

// The `auto` and `deep` recipes: features for the kind of data, followed by embeddings of the
// target's cluster structure.

#include <optional>

#include "layerwise/layers/any_stack.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/clusters/k_means_ensemble.hpp"
#include "layerwise/layers/clusters/spectral_embedding.hpp"
#include "layerwise/layers/clusters/typicality.hpp"
#include "layerwise/layers/linear/class_whiten.hpp"
#include "layerwise/layers/linear/neighbour_whiten.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/linear/zca.hpp"
#include "layerwise/layers/patches.hpp"
#include "layerwise/layers/robust/balance.hpp"
#include "layerwise/layers/robust/tame.hpp"
#include "layerwise/layers/scaling/contrast_normalize.hpp"
#include "layerwise/layers/scaling/power_transform.hpp"
#include "layerwise/layers/scaling/row_normalize.hpp"
#include "layerwise/layers/scaling/select_active.hpp"
#include "layerwise/layers/scaling/spherize.hpp"
#include "layerwise/layers/scaling/standardize.hpp"
#include "layerwise/layers/scaling/tf_idf.hpp"
#include "layerwise/layers/side_by_side.hpp"
#include "layerwise/recipes/plan.hpp"
#include "layerwise/recipes/views.hpp"
#include "layerwise/stack.hpp"

namespace layerwise::inline LAYERWISE_ABI {

using GaussianDAE = DAE<Rectifier, SquaredError, GaussianNoise>;

namespace detail {

// TF-IDF of power-transformed counts, as sparse rows of unit length.
LAYERWISE_ONCE AnyStack weighted_words();

}  // namespace detail

/// Whitened patches of 6 x 6 pixels, coded by `encoder`, pooled and reduced.
LAYERWISE_ONCE AnyStack image_features(ImageShape image, AnyLayer encoder, std::int64_t seed = 0);

/// The first stage of `auto`: at most 100 dense features.
LAYERWISE_ONCE AnyStack auto_features(DataKind kind, ImageShape image = {}, std::int64_t seed = 0,
                                      Precision precision = Precision::float32);

/// The second stage of `auto`: cluster and graph embeddings of such features. Image classes lie on
/// curved manifolds, so they get finer graphs.
LAYERWISE_ONCE AnyStack auto_views(DataKind kind, std::int64_t seed = 0);

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/recipes/auto.ipp"
#endif
