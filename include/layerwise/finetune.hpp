#pragma once

// Uses of a pre-trained stack: supervised heads, deep unsupervised models, and transfer scores.
#include "layerwise/finetune/classifier.hpp"
#include "layerwise/finetune/deep_autoencoder.hpp"
#include "layerwise/finetune/deep_boltzmann.hpp"
#include "layerwise/finetune/levels.hpp"
#include "layerwise/finetune/linear_classifier.hpp"
#include "layerwise/finetune/multi_label.hpp"
#include "layerwise/finetune/regressor.hpp"
#include "layerwise/finetune/transfer.hpp"
