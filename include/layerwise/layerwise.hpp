#pragma once

// Stack and the layers.
#include "layerwise/layers/any_stack.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/clusters/k_means.hpp"
#include "layerwise/layers/clusters/k_means_ensemble.hpp"
#include "layerwise/layers/clusters/spectral_embedding.hpp"
#include "layerwise/layers/clusters/typicality.hpp"
#include "layerwise/layers/energy/rbm.hpp"
#include "layerwise/layers/energy/spike_slab.hpp"
#include "layerwise/layers/linear/class_whiten.hpp"
#include "layerwise/layers/linear/ica.hpp"
#include "layerwise/layers/linear/neighbour_whiten.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/linear/zca.hpp"
#include "layerwise/layers/marginalized_dae.hpp"
#include "layerwise/layers/patches.hpp"
#include "layerwise/layers/robust/balance.hpp"
#include "layerwise/layers/robust/tame.hpp"
#include "layerwise/layers/scaling/binarize.hpp"
#include "layerwise/layers/scaling/contrast_normalize.hpp"
#include "layerwise/layers/scaling/power_transform.hpp"
#include "layerwise/layers/scaling/row_normalize.hpp"
#include "layerwise/layers/scaling/scale_non_zeros.hpp"
#include "layerwise/layers/scaling/select_active.hpp"
#include "layerwise/layers/scaling/spherize.hpp"
#include "layerwise/layers/scaling/standardize.hpp"
#include "layerwise/layers/scaling/tf_idf.hpp"
#include "layerwise/layers/scaling/uniformize.hpp"
#include "layerwise/layers/side_by_side.hpp"
#include "layerwise/policies/observers.hpp"
#include "layerwise/stack.hpp"

namespace layerwise::inline LAYERWISE_ABI {

// Declared here, so that it is not in the base archive of layerwise::compiled.
LAYERWISE_LAYER_INSTANCE(DAE<Rectifier, SquaredError>);

}  // namespace layerwise::inline LAYERWISE_ABI
