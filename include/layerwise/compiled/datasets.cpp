// The readers of mixed tables, images and documents.

#include "layerwise/io/datasets/coding.ipp"
#include "layerwise/io/datasets/dataset.ipp"
#include "layerwise/io/labels/predictions.ipp"
