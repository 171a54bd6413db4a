#pragma once

// Semi-supervised labelling: predicts a class and a confidence for every row from a few labels.
#include "layerwise/labelling/labeller.hpp"
