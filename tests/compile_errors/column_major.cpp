// Must not compile.
#define XTENSOR_DEFAULT_LAYOUT xt::layout_type::column_major
#include "layerwise/core/matrix.hpp"
