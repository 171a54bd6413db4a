#include <layerwise/alc.hpp>
#include <layerwise/check.hpp>
#include <layerwise/io.hpp>
#include <layerwise/layerwise.hpp>
#include <layerwise/report.hpp>
#include <layerwise/selection.hpp>
#include <layerwise/simple.hpp>
// These must not clash with the library's own use of BLAS.
#include <cblas.h>

#include <xtensor-blas/xlinalg.hpp>
