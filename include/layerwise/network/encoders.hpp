#pragma once

#include "layerwise/network/modules/batch_norm.hpp"
#include "layerwise/network/modules/convolution.hpp"
#include "layerwise/network/modules/pooling.hpp"
#include "layerwise/network/network.hpp"

namespace layerwise::inline LAYERWISE_ABI {

using ImageBlock = Network<Convolution, MaxPool, BatchNorm<Rectifier>>;
using ImageEncoder = Network<ImageBlock, ImageBlock, ImageBlock, Convolution, BatchNorm<Rectifier>>;

/// Returns a block of 3 x 3 convolution, 2 x 2 max pooling, batch normalisation and ReLU.
inline ImageBlock image_block(Index channels) {
  return ImageBlock{{.channels = channels, .bias = false}, {}, {}};
}

/// Returns a network of four convolutions with 1, 2, 4 and 4 times `channels`, for images of about
/// 28 x 28.
inline ImageEncoder image_encoder(Index channels = 32) {
  return ImageEncoder{image_block(channels),
                      image_block(2 * channels),
                      image_block(4 * channels),
                      {.channels = 4 * channels, .bias = false},
                      {}};
}

}  // namespace layerwise::inline LAYERWISE_ABI
