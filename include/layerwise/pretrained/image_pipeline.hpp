#pragma once

#include <numeric>

#include "layerwise/io/directories/read_images.hpp"
#include "layerwise/pretrained/image_config.hpp"
#include "layerwise/pretrained/onnx_session.hpp"
#include "layerwise/pretrained/pooling.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// From an image to its embedding. One image fills the matrix products, so it is a whole batch.
class ImagePipeline {
 public:
  // `session` must outlive it. If its graph has a fixed resolution, that overrides the files'.
  ImagePipeline(const ModelFiles& files, const OnnxSession& session)
      : session_(&session), config_(files) {
    const auto shape = session.input_names.size() == 1 ? session.get_input_shape(0) : TensorShape();
    if (shape.size() != 4) {
      session.throw_error(text("has the inputs ", OnnxSession::join_names(session.input_names),
                               "; expected input_ids, or one image of shape (batch, 3, h, w)"));
    }
    if (shape[2] > 0 && shape[3] > 0) {
      io::add_path_context(files.get_graph_path(), [&] {
        config_.set_input_size(
            {ImageConfig::check_side(double(shape[2])), ImageConfig::check_side(double(shape[3]))});
      });
    }
    has_class_token_ = std::ranges::any_of(std::array{"vit", "deit", "dino"}, [&](auto* n) {
      return config_.model_type.starts_with(n);
    });
    // The pooler of a ViT that was trained for classification has random weights.
    output_name_ =
        has_class_token_
            ? session.select_output({"image_embeds", "last_hidden_state", "pooler_output"})
            : session.select_output({"image_embeds", "pooler_output", "last_hidden_state"});
  }

  Embedding embed_file(std::string_view bytes) const {
    const auto resizer = make_resizer();
    io::Image image;
    io::decode_image(bytes, image, &resizer);
    return embed(image);
  }

  Embedding embed(const io::Image& image) const {
    const auto [height, width] = config_.input_size;
    std::vector<float> pixels(3 * height * width);
    make_resizer().write_row(image, pixels.data());
    for (Index c = 0; c < 3; ++c) {
      const float factor = config_.scale / config_.deviations[c];
      const float offset = config_.means[c] / config_.deviations[c];
      for (float& value : std::span(pixels).subspan(c * height * width, height * width)) {
        value = value * factor - offset;
      }
    }
    const InputTensor input{session_->input_names[0].c_str(),
                            {1, 3, height, width},
                            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                            std::as_writable_bytes(std::span(pixels))};
    Embedding embedding;
    session_->run({&input, 1}, output_name_,
                  [&](auto& shape, const float* values) { embedding = pool(shape, values); });
    return embedding;
  }

 private:
  io::Resizer make_resizer() const {
    return io::Resizer({3, config_.input_size.height, config_.input_size.width}, config_.resize);
  }

  // `shape` is (1, width), (1, tokens, width) or (1, width, rows, columns).
  Embedding pool(const TensorShape& shape, const float* values) const {
    if (shape.size() < 2 || shape.size() > 4) {
      session_->throw_error(
          text("the output '", output_name_, "' has rank ", shape.size(), "; expected 2, 3 or 4"));
    }
    if (shape.size() < 4) {
      return pool_tokens({values, shape.size() == 3 ? shape[1] : 1, shape.back(), shape.back()},
                         has_class_token_ ? TokenPooling::first : TokenPooling::mean);
    }
    const Index area = shape[2] * shape[3];
    Embedding means(shape[1]);
    for (Index c = 0; c < shape[1]; ++c) {
      means[c] = std::reduce(values + c * area, values + (c + 1) * area) / float(area);
    }
    return means;
  }

  const OnnxSession* session_;
  ImageConfig config_;
  std::string output_name_;
  bool has_class_token_ = false;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
