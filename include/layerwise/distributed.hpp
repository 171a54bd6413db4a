#pragma once

// Searches and training over MPI ranks. Link layerwise::mpi.

#include "layerwise/distributed/mpi.hpp"
