// The explicit instantiations of the other common layers, and of the layer checks.

#include "layerwise/compiled/base_layers.ipp"

#undef LAYERWISE_EXTERN
#define LAYERWISE_EXTERN
#include "layerwise/check/layer_checks.hpp"
#include "layerwise/layerwise.hpp"
