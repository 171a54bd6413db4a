// The explicit instantiations of stacks, PCA, the autoencoders and their kernels.

#include "layerwise/core/build.hpp"

#undef LAYERWISE_EXTERN
#define LAYERWISE_EXTERN
#include "layerwise/compiled/base_layers.ipp"
