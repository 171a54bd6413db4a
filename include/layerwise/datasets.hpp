#pragma once

// Mixed tables, and directories of images or documents. Link layerwise::datasets.

#include "layerwise/io/datasets/coding.hpp"
#include "layerwise/io/datasets/dataset.hpp"
#include "layerwise/io/labels/predictions.hpp"
