#pragma once

#include <cmath>
#include <span>
#include <vector>
#include <zimg++.hpp>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/io/directories/image.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

enum class ResizeFilter { triangle, bicubic, lanczos };

/// An image is resized, and its centre is then cropped to the output's size, which must fit.
struct ResizeOptions {
  ResizeFilter filter = ResizeFilter::triangle;  // widened when shrinking, for antialiasing
  ImageSize size{};                              // before cropping; by default, the output's
  Index shorter_side = 0;           // if positive, it replaces `size`, and keeps the aspect ratio
  bool rounds_crop_offset = false;  // to even, as torchvision does; otherwise down
  bool rounds_samples = false;      // to 8 bits after each axis, as Pillow does
};

/// Converts images to rows of one shape: upright, in planar layout, with values from 0 to 255.
class Resizer {
 public:
  explicit Resizer(ImageShape shape, const ResizeOptions& options = {})
      : shape_(shape), options_(options) {}

  /// Returns the size before cropping, in the stored orientation of `image`.
  ImageSize get_target_size(const Image& image) const {
    if (const Index side = options_.shorter_side; side > 0) {
      const auto [height, width] = image.full_size;
      return {side * height / std::min(height, width), side * width / std::min(height, width)};
    }
    return options_.size.height > 0 ? image.orient_size(options_.size) : get_output_size(image);
  }

  void write_row(const Image& image, float* row) {
    const Index area = shape_.height * shape_.width;
    const Index planes = std::min(image.channels, shape_.channels);
    for (Index c = 0; c < planes; ++c) {
      image.is_16_bit ? extract_plane<std::uint16_t>(image, c)
                      : extract_plane<std::uint8_t>(image, c);
      const bool fits =
          image.size == get_target_size(image) && image.size == get_output_size(image);
      write_upright(fits ? std::as_const(plane_).view() : resize_plane(image), image.orientation,
                    row + c * area);
    }
    for (Index c = planes; c < shape_.channels; ++c) std::copy_n(row, area, row + c * area);
  }

 private:
  /// How the stored image is transformed to be upright, for an EXIF orientation.
  struct Orientation {
    explicit Orientation(int value)
        : swaps(value >= 5),
          from_right(value == 2 || value == 3 || value >= 7),
          from_below(value == 3 || value == 4 || value == 6 || value == 7) {}

    bool swaps, from_right, from_below;
  };

  struct Pass {
    zimgxx::FilterGraph graph;
    Buffer<float> scratch;
    Buffer<float> output;
  };

  ImageSize get_output_size(const Image& image) const {
    return image.orient_size({shape_.height, shape_.width});
  }

  /// Copies channel `c` to `plane_`, or the luma of a colour image if the output is grey.
  template <ImageSample Sample>
  void extract_plane(const Image& image, Index c) {
    const auto plane = plane_.resize(image.size.height, image.size.width);
    for (Index y = 0; y < plane.rows; ++y) {
      const unsigned char* line = image.samples.data() + y * image.get_row_bytes();
      const auto at = [line](Index i) {
        const auto sample = load_sample<Sample>(line, i);
        return sizeof sample == 1 ? float(sample) : float(sample) / 257;
      };
      float* out = plane.row(y);
      if (image.channels == 1) {
        for (Index x = 0; x < plane.cols; ++x) out[x] = at(x);
      } else if (shape_.channels == 3) {
        for (Index x = 0; x < plane.cols; ++x) out[x] = at(3 * x + c);
      } else {
        for (Index x = 0; x < plane.cols; ++x) {
          out[x] = 0.299F * at(3 * x) + 0.587F * at(3 * x + 1) + 0.114F * at(3 * x + 2);
        }
      }
      // The resizer reads whole vectors, in which a stray NaN would spread.
      std::fill(out + plane.cols, out + plane.stride, 0.0F);
    }
  }

  /// Returns `plane_`, resized and cropped.
  Block<const float> resize_plane(const Image& image) {
    try {
      if (image.full_size != full_size_ || image.size != decoded_size_ ||
          image.orientation != orientation_)
        build_passes(image);
      Block<float> plane = plane_.view();
      for (Pass& pass : passes_) {
        zimgxx::zimage_buffer_const in;
        zimgxx::zimage_buffer out;
        in.plane[0] = {plane.data, plane.stride * 4, ZIMG_BUFFER_MAX};
        plane = pass.output.view();
        out.plane[0] = {plane.data, plane.stride * 4, ZIMG_BUFFER_MAX};
        pass.graph.process(in, out, pass.scratch.view().data);
        for (Index y = 0; options_.rounds_samples && y < plane.rows; ++y) {
          for (float& sample : std::span(plane.row(y), plane.cols)) {
            sample = std::rint(std::clamp(sample, 0.0F, 255.0F));
          }
        }
      }
      return plane;
    } catch (const zimgxx::zerror& error) {
      throw_file_error({"cannot be resized: ", static_cast<const char*>(error.msg)});
    }
  }

  void build_passes(const Image& image) {
    const ImageSize target = get_target_size(image);
    const ImageSize to = get_output_size(image);
    // Returns the offset and the length of the crop along one axis, in decoded pixels.
    const auto find_crop = [&](Index ImageSize::* side, bool is_flipped) {
      const auto margin = double(target.*side - to.*side);
      const double offset =
          options_.rounds_crop_offset ? std::rint(margin / 2) : std::floor(margin / 2);
      const double length = double(image.full_size.*side) / double(image.scale_denominator);
      return std::pair((is_flipped ? margin - offset : offset) / double(target.*side) * length,
                       double(to.*side) / double(target.*side) * length);
    };
    const Orientation orientation(image.orientation);
    const auto [left, width] = find_crop(&ImageSize::width, orientation.from_right);
    const auto [top, height] = find_crop(&ImageSize::height, orientation.from_below);
    orientation_ = 0;
    passes_.clear();
    if (options_.rounds_samples) {
      const ImageSize between{image.size.height, to.width};
      add_pass(image.size, {left, 0, width, double(between.height)}, between);
      add_pass(between, {0, top, double(between.width), height}, to);
    } else {
      add_pass(image.size, {left, top, width, height}, to);
    }
    full_size_ = image.full_size;
    decoded_size_ = image.size;
    orientation_ = image.orientation;
  }

  void add_pass(ImageSize from, decltype(zimg_image_format::active_region) region, ImageSize to) {
    const auto make_format = [](ImageSize size) {
      zimgxx::zimage_format grey;
      grey.width = static_cast<unsigned>(size.width);
      grey.height = static_cast<unsigned>(size.height);
      grey.pixel_type = ZIMG_PIXEL_FLOAT;
      return grey;
    };
    zimgxx::zfilter_graph_builder_params parameters;
    constexpr std::array filters{ZIMG_RESIZE_BILINEAR, ZIMG_RESIZE_BICUBIC, ZIMG_RESIZE_LANCZOS};
    parameters.resample_filter = filters.at(std::size_t(options_.filter));
    if (options_.filter == ResizeFilter::bicubic) {  // Catmull-Rom, as in Pillow
      parameters.filter_param_a = 0;
      parameters.filter_param_b = 0.5;
    }
    auto source = make_format(from);
    source.active_region = region;
    Pass& pass = passes_.emplace_back();
    pass.graph = zimgxx::FilterGraph::build(source, make_format(to), &parameters);
    pass.scratch.resize(1, Index(pass.graph.get_tmp_size() / sizeof(float)) + 1);
    pass.output.resize(to.height, to.width);
  }

  void write_upright(Block<const float> stored, int orientation, float* out) const {
    const auto [swaps, from_right, from_below] = Orientation(orientation);
    const float* first =
        &stored(from_below ? stored.rows - 1 : 0, from_right ? stored.cols - 1 : 0);
    const Index across = from_right ? -1 : 1;
    const Index down = from_below ? -stored.stride : stored.stride;
    for (Index y = 0; y < shape_.height; ++y) {
      for (Index x = 0; x < shape_.width; ++x) {
        *out++ = first[swaps ? x * down + y * across : y * down + x * across];
      }
    }
  }

  ImageShape shape_;
  ResizeOptions options_;
  Buffer<float> plane_;
  ImageSize full_size_;  // the sizes and the orientation that `passes_` were built for
  ImageSize decoded_size_;
  int orientation_ = 0;
  std::vector<Pass> passes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
