#pragma once

#include <optional>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/kernels/stats/column_map.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

inline void describe_image(Fields& fields, std::optional<ImageShape>& image) {
  std::optional<Index> channels;
  if (image) channels = image->channels;
  ImageShape shape = image.value_or(ImageShape{});
  fields.option("image.channels", channels, any_width);
  if (channels) {
    fields.option("image.height", shape.height, any_width);
    fields.option("image.width", shape.width, any_width);
    shape.channels = *channels;
    checked_options("image", shape);
  }
  if (fields.loads()) image = channels ? std::optional(shape) : std::nullopt;
}

// Returns the shape of a row of `cols` columns under a network layer's `options`. Throws
// InvalidInput if the image has another size, or if the augmentations need an image and the rows
// are a table.
ImageShape get_input_shape(const auto& options, Index cols) {
  const ImageShape image = options.image.value_or(ImageShape{cols, 1, 1});
  image.check_columns(cols);
  if constexpr (requires { options.distortions; }) {
    if (options.distortions.warps && image.size() == image.channels) {
      throw InvalidInput(options.distortions.name(),
                         " requires images, but the input is a table of ", image.channels,
                         " columns; set the option `image`");
    }
  }
  return image;
}

// Input normalisation for a network: centres each channel, and scales all by one factor to a mean
// variance of 1. All pixels of a channel share one map, which preserves translation equivariance.
template <Real T>
class NetworkInput {
 public:
  NetworkInput() = default;

  // `given_map`, if not null, replaces the estimated one.
  NetworkInput(const Rows<T>& x, ImageShape image, const ColumnMap<T>* given_map = nullptr)
      : extremes_(2, x.cols()) {
    image.check_axis_order();
    auto s = compute_inlier_statistics(x);
    for_each_chunk({0, x.cols()}, image.height * image.width, [&](Range channel) {
      double mean = 0;
      for (Index c = channel.begin; c < channel.end; ++c) mean += s.mean[c];
      mean /= double(channel.size());
      for (Index c = channel.begin; c < channel.end; ++c) {
        s.variance[c] += std::pow(std::exchange(s.mean[c], mean) - mean, 2);
      }
    });
    map_ = ColumnMap<T>::to_unit_variance(s, true);
    map_.clamp_outliers(s);
    if (given_map != nullptr) map_ = *given_map;
    for (Index c = 0; c < x.cols(); ++c) {
      extremes_(0, c) = T(map_.at(c, s.low[c]));
      extremes_(1, c) = T(map_.at(c, s.high[c]));
    }
  }

  const ColumnMap<T>& map() const { return map_; }
  Block<const T> extremes() const { return extremes_.view(); }

  void describe(Fields& fields, Index cols) {
    map_.describe(fields, "input", cols);
    fields.state("extremes", extremes_, {2, cols});
  }

 private:
  ColumnMap<T> map_;
  Buffer<T> extremes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
