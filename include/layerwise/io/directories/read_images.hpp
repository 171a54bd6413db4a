#pragma once

#include <stb_image_write.h>

#include <atomic>
#include <string>
#include <vector>

#include "layerwise/io/directories/jpeg_decoder.hpp"
#include "layerwise/io/directories/listing.hpp"
#include "layerwise/io/directories/png_decoder.hpp"
#include "layerwise/io/directories/resizer.hpp"
#include "layerwise/io/directories/stb_decoder.hpp"
#include "layerwise/io/directories/tiff_decoder.hpp"
#include "layerwise/io/directories/webp_decoder.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline constexpr Index max_image_bytes = Index{1} << 30;

/// Reads the header, and the pixels too if there is a `resizer` for them. The signature decides the
/// format, since extensions are often wrong.
inline void decode_image(std::string_view bytes, Image& image, const Resizer* resizer) {
  const auto decode = [&](auto&& decoder) {
    if (resizer != nullptr) decoder.decode(resizer->get_target_size(image));
  };
  const auto format = detect_image_format(bytes);
  if (format == "PNG") return decode(PngDecoder(bytes, image));
  if (format == "JPEG") return decode(JpegDecoder(bytes, image));
  if (format == "WebP") return decode(WebpDecoder(bytes, image));
  if (format == "TIFF") return decode(TiffDecoder(bytes, image));
  if (format == "BMP" || format == "GIF") return decode(StbDecoder(bytes, image, format));
  if (!format.empty()) throw_unsupported_format(FileKind::image, format);
  if (bytes.empty()) throw_file_error({"is empty"});
  throw_file_error({"is not a ", supported_image_formats, " file"});
}

/// Returns the median size of the images, scaled down if it is large, with 3 channels if any has.
[[gnu::cold]] inline ImageShape choose_image_shape(const Listing& listing) {
  constexpr Index max_sample_count = 256;
  constexpr double max_side = 64;
  const Index row_count = std::ssize(listing.names);
  const Index sample_count = std::min(row_count, max_sample_count);
  std::vector<double> heights;
  std::vector<double> widths;
  Index channels = 1;
  std::string buffer;
  Image image;
  for (Index i = 0; i < sample_count; ++i) {
    listing.visit_file(i * row_count / sample_count, max_image_bytes, buffer,
                       [&](auto bytes) { decode_image(bytes, image, nullptr); });
    heights.push_back(double(image.orient_size(image.size).height));
    widths.push_back(double(image.orient_size(image.size).width));
    channels = std::max(channels, image.channels);
  }
  const double height = median_of_known(heights);
  const double width = median_of_known(widths);
  const double scale =
      height * width <= max_side * max_side ? 1 : max_side / std::max(height, width);
  const auto scale_side = [&](double side) {
    return Index(std::max(std::round(side * scale), std::min(side, 16.0)));
  };
  return {channels, scale_side(height), scale_side(width)};
}

inline Matrix<float> read_images(const Listing& listing, ImageShape shape) {
  constexpr double image_cost = 1e6;
  if (shape.channels != 1 && shape.channels != 3) {
    throw_file_error(
        {"the option `image` asks for ", shape.channels, " channels; allowed: 1 or 3"});
  }
  const Index row_count = std::ssize(listing.names);
  check_fits_memory(row_count, shape.size(), "set the option `image` to a smaller shape");
  auto pixels = empty_matrix<float>(row_count, shape.size());
  std::atomic<bool> has_failed = false;
  run_team(team_size(image_cost * double(row_count), row_count), [&](const Worker& worker) {
    std::string buffer;
    Image image;
    Resizer resizer(shape);
    try {
      // Round-robin, since the images of one subdirectory may be far larger than those of another.
      for (Index row = worker.rank(); row < row_count && !has_failed; row += worker.size()) {
        listing.visit_file(row, max_image_bytes, buffer, [&](auto bytes) {
          decode_image(bytes, image, &resizer);
          resizer.write_row(image, block_of(pixels).row(row));
        });
      }
    } catch (...) {
      has_failed = true;
      throw;
    }
  });
  return pixels;
}

/// Converts an image file to an upright, opaque PNG or JPEG file with sides of at most 512 pixels.
[[gnu::cold]] inline std::string make_thumbnail(std::string_view bytes) {
  constexpr double max_side = 512;
  constexpr Index max_lossless_bytes = 64 << 10;
  constexpr int jpeg_quality = 90;
  Image image;
  decode_image(bytes, image, nullptr);
  const ImageSize size = image.orient_size(image.size);
  const double scale = std::min(1.0, max_side / double(std::max(size.height, size.width)));
  const int height = std::max(1, int(std::lround(scale * double(size.height))));
  const int width = std::max(1, int(std::lround(scale * double(size.width))));
  const int channels = int(image.channels);
  Resizer resizer({channels, height, width});
  decode_image(bytes, image, &resizer);
  const Index area = Index{height} * width;
  std::vector<float> planes(channels * area);
  resizer.write_row(image, planes.data());
  std::vector<std::uint8_t> samples(planes.size());
  for (Index i = 0; i < std::ssize(samples); ++i) {
    samples[i] = std::uint8_t(std::lround(planes[i % channels * area + i / channels]));
  }

  std::string file;
  const auto append_bytes = [](void* context, void* data, int count) {
    static_cast<std::string*>(context)->append(static_cast<const char*>(data), count);
  };
  if (detect_image_format(bytes) != "JPEG" || std::ssize(samples) <= max_lossless_bytes) {
    stbi_write_png_to_func(append_bytes, &file, width, height, channels, samples.data(), 0);
    if (std::min(std::ssize(file), std::ssize(samples)) <= max_lossless_bytes) return file;
    file.clear();
  }
  stbi_write_jpg_to_func(append_bytes, &file, width, height, channels, samples.data(),
                         jpeg_quality);
  return file;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
