#pragma once

// Data files and saved models. Link layerwise::layerwise.

#include "layerwise/io/arrays/mapped_matrix.hpp"
#include "layerwise/io/atomic_file.hpp"
#include "layerwise/io/models/checkpoint.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/io/outputs.hpp"
#include "layerwise/io/read.hpp"
#include "layerwise/io/write.hpp"
