// Must not compile with -ffast-math.
#include "layerwise/core/build.hpp"
