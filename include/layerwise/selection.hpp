#pragma once

// Searches and their criteria. Link layerwise::layerwise.

#include "layerwise/selection/criteria.hpp"
#include "layerwise/selection/search.hpp"
#include "layerwise/selection/simulated_transfer.hpp"
