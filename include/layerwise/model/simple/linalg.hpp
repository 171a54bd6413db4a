#pragma once

// First, so that xtensor-blas uses the real <cblas.h>.
#include "layerwise/core/xtensor.hpp"
#include "layerwise/kernels/blas.hpp"
// Then the header that defines xt::linalg.
#include <xtensor-blas/xlinalg.hpp>
