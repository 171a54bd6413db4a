#pragma once

// Pretrained text and image encoders on ONNX Runtime. Link layerwise::pretrained.

#include "layerwise/pretrained/encoder_layer.hpp"
#include "layerwise/pretrained/open_encoder.hpp"
