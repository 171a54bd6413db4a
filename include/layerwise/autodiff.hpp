#pragma once

// The header for writing a layer as a loss on Variables. It omits the xt::linalg of simple.hpp,
// which is slow to compile.

#include "layerwise/model/simple/layer.hpp"
#include "layerwise/policies/activations.hpp"
