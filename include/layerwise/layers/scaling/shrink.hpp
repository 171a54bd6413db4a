#pragma once

#include <string>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct ShrinkOptions {
  ImageShape image{};
  Index factor = 2;

  /// Returns the output shape. Each side is at least one pixel.
  ImageShape shrunk() const {
    return {image.channels, std::max<Index>(image.height / factor, 1),
            std::max<Index>(image.width / factor, 1)};
  }

  void describe(Fields& fields) {
    fields.part("image", image);
    fields.option("factor", factor, any_width);
  }
};

/// Downsamples images by `factor`, by area averaging.
template <Real T>
class BasicShrink : public LayerWithOptions<BasicShrink<T>, ShrinkOptions, T> {
 public:
  using LayerWithOptions<BasicShrink, ShrinkOptions, T>::LayerWithOptions;

  static std::string name() { return name_in<T>("Shrink"); }
  Index outputs() const { return this->options().shrunk().size(); }
  void learn(const Rows<T>& x) {
    this->options().image.check_axis_order();
    this->options().image.check_columns(x.cols());
  }

  void describe(Fields& /*fields*/) { this->options().image.check_columns(this->inputs()); }

  void encode(Block<const T> in, Block<T> out) const {
    if (this->options().factor == 1) return detail::copy(in, out);
    const ImageShape from = this->options().image;
    const ImageShape to = this->options().shrunk();
    const auto part = [](Index i, Index parts, Index side) {
      return Range{i * side / parts, (i + 1) * side / parts};
    };
    for (Index r = 0; r < in.rows; ++r) {
      const Block<const T> lines{in.row(r), from.channels * from.height, from.width, from.width};
      for (Index line = 0; line < to.channels * to.height; ++line) {
        const auto band = lines.row_range(part(line, to.height, from.height));
        for (Index x = 0; x < to.width; ++x) {
          out(r, line * to.width + x) = mean_of(band.col_range(part(x, to.width, from.width)));
        }
      }
    }
  }

 private:
  static T mean_of(Block<const T> pixels) {
    double sum = 0;
    for (Index y = 0; y < pixels.rows; ++y) {
      sum = std::accumulate(pixels.row(y), pixels.row(y) + pixels.cols, sum);
    }
    return T(sum / double(pixels.rows * pixels.cols));
  }
};

using Shrink = BasicShrink<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
