#pragma once

// The headers whose explicit instantiations base_layers.cpp defines.

#include "layerwise/core/labels.hpp"
#include "layerwise/layers/autoencoder.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/stack.hpp"
