#pragma once

// The header for writing a layer with xtensor: SimpleLayer, the activations, and xt::linalg.

#include "layerwise/model/simple/layer.hpp"
#include "layerwise/model/simple/linalg.hpp"
#include "layerwise/policies/activations.hpp"
