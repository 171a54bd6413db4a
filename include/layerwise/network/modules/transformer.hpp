#pragma once

#include "layerwise/network/autodiff_module.hpp"
#include "layerwise/network/modules/convolution.hpp"
#include "layerwise/network/network.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Layer normalisation (Ba et al. 2016) over each pixel's channels, or over a flat row.
struct LayerNorm {
  double epsilon = 1e-5;

  static std::string name() { return "LayerNorm"; }
  void describe(Fields& fields) { fields.option("epsilon", epsilon, at_least(1e-30)); }

  Variable forward(const Variable& x, ModuleContext& context) const {
    const Index channels = context.input_shape().channels;
    const Variable gain = context.get_vector("gain", channels, 1);
    const Variable bias = context.get_vector("bias", channels);
    const Variable tokens = reshape(x, {-1, channels});
    const Variable centred = tokens - mean(tokens, 1);
    return centred * (1 / sqrt(mean(square(centred), 1) + epsilon)) * gain + bias;
  }
};

/// Multi-head self-attention (Vaswani et al. 2017) among an image's pixels, which are the tokens.
struct MultiHeadAttention {
  Index heads = 4;  // must divide the channels

  static std::string name() { return "MultiHeadAttention"; }
  void describe(Fields& fields) { fields.option("heads", heads, any_width); }

  Variable forward(const Variable& x, ModuleContext& context) const {
    const ImageShape image = context.input_shape();
    const Index width = image.channels;
    const auto project = [&](const Variable& tokens, const std::string& prefix, Index outputs) {
      const Variable product =
          matmul(tokens, context.get_weights(prefix + "weights", width, outputs));
      return product + context.get_vector(prefix + "bias", outputs);
    };
    const Variable all = project(reshape(x, {-1, width}), "input_", 3 * width);
    const auto get_third = [&](Index i) { return slice_cols(all, {i * width, (i + 1) * width}); };
    return project(
        attend(get_third(0), get_third(1), get_third(2), image.height * image.width, heads),
        "output_", width);
  }
};

/// The input of a vision transformer (Dosovitskiy et al. 2021): projects each patch of `size` x
/// `size` pixels to one pixel of `channels`, and adds a learned position embedding.
struct PatchEmbedding {
  Index channels = 64;
  Index size = 4;  // must divide the width, and a height other than 1

  static std::string name() { return "PatchEmbedding"; }

  void describe(Fields& fields) {
    fields.option("channels", channels, any_width);
    fields.option("size", size, any_width);
  }

  Variable forward(const Variable& x, ModuleContext& context) const {
    const ImageShape in = context.input_shape();
    const Index height = in.height == 1 ? 1 : size;
    if (in.height % height != 0 || in.width % size != 0) {
      throw InvalidInput("its input of ", in, " does not divide into patches of ", height, 'x',
                         size);
    }
    const ImageShape out{channels, in.height / height, in.width / size};
    context.set_output_shape(out);
    const Variable patches =
        swap_axes(x, {height, out.width, size * in.channels}, {-1, height * size * in.channels});
    const Variable product =
        matmul(patches, context.get_weights("weights", patches.cols(), channels));
    const Variable tokens = product + context.get_vector("bias", channels);
    return reshape(tokens, {-1, out.size()}) + context.get_vector("position", out.size(), 0, 0.02);
  }
};

using TransformerBlock = Network<Residual<LayerNorm, MultiHeadAttention>,
                                 Residual<LayerNorm, Convolution, GELU, Convolution>>;

/// Returns a pre-norm transformer block for tokens of `channels`, whose MLP is four times as wide.
inline TransformerBlock transformer_block(Index channels, Index heads = 4) {
  return TransformerBlock{
      Residual{LayerNorm{}, MultiHeadAttention{heads}},
      Residual{LayerNorm{}, Convolution{4 * channels, 1}, GELU{}, Convolution{channels, 1}}};
}

}  // namespace layerwise::inline LAYERWISE_ABI
