#pragma once

// Filter visualisation, t-SNE and HTML reports. Link layerwise::layerwise.

#include "layerwise/report/filters.hpp"
#include "layerwise/report/report.hpp"
#include "layerwise/report/search_trials.hpp"
#include "layerwise/report/tsne.hpp"
