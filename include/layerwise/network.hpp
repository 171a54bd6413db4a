#pragma once

// Neural network modules, and the training objectives that turn a network into a layer.

#include "layerwise/layers/networks/backbone.hpp"
#include "layerwise/layers/networks/contrastive.hpp"
#include "layerwise/layers/networks/denoising.hpp"
#include "layerwise/layers/networks/objectives.hpp"
#include "layerwise/network/encoders.hpp"
#include "layerwise/network/modules/transformer.hpp"
