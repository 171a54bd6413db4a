#pragma once

// Conformance checks for built-in and user-defined layers. They need no test framework.

#include "layerwise/check/gradient_error.hpp"
#include "layerwise/check/layer_checks.hpp"
