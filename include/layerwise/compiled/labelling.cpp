// The classifier of a Labeller.

#include "layerwise/labelling/core.ipp"
