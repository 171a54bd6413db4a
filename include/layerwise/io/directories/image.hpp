#pragma once

#include <libexif/exif-data.h>

#include <array>
#include <cstring>
#include <limits>
#include <memory>
#include <string_view>

#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline constexpr Index max_image_pixels = Index{1} << 27;

struct ImageSize {
  Index height = 0;
  Index width = 0;

  bool operator==(const ImageSize&) const = default;
};

/// The type of an image's samples: 8 or 16 bits, in native byte order.
template <class Type>
concept ImageSample = std::same_as<Type, std::uint8_t> || std::same_as<Type, std::uint16_t>;

template <ImageSample Sample>
Sample load_sample(const unsigned char* samples, Index index) {
  Sample sample = 0;
  std::memcpy(&sample, samples + index * Index(sizeof sample), sizeof sample);
  return sample;
}

/// A decoded image in its stored orientation: row-major, with interleaved channels.
struct Image {
  ImageSize size;
  ImageSize full_size;  // before the decoder scaled it down
  Index scale_denominator = 1;
  Index channels = 1;  // or 3
  bool is_16_bit = false;
  int orientation = 1;  // the EXIF value, from 1 to 8
  xt::uvector<unsigned char> samples;

  Index get_sample_bytes() const { return is_16_bit ? 2 : 1; }
  Index get_row_bytes() const { return size.width * channels * get_sample_bytes(); }

  /// Converts a stored size to the upright size, or the reverse.
  ImageSize orient_size(ImageSize other) const {
    return orientation >= 5 ? ImageSize{other.width, other.height} : other;
  }

  /// Starts an upright 8-bit image of the size that a header gives. Throws if that is out of range.
  void set_header(Index height, Index width, Index channel_count) {
    if (height < 1 || width < 1 || height > max_image_pixels / width) {
      throw_file_error({"claims to have ", width, " x ", height, " pixels; allowed: from 1 to ",
                        max_image_pixels, " in all"});
    }
    size = full_size = {height, width};
    scale_denominator = 1;
    channels = channel_count;
    is_16_bit = false;
    orientation = 1;
  }

  /// Returns a buffer for `samples_per_pixel` samples of each pixel. Later images reuse it.
  unsigned char* allocate_samples(Index samples_per_pixel) {
    const Index byte_count = size.height * size.width * samples_per_pixel * get_sample_bytes();
    if (byte_count > std::ssize(samples)) samples.resize(byte_count);
    return samples.data();
  }
};

enum class AlphaMode { straight, premultiplied };

template <ImageSample Sample, Index channels>
void composite_samples(unsigned char* samples, Index pixel_count, AlphaMode mode) {
  constexpr std::uint64_t opaque = std::numeric_limits<Sample>::max();
  const auto load = [samples](Index pixel, Index channel) -> std::uint64_t {
    return load_sample<Sample>(samples, pixel * (channels + 1) + channel);
  };
  const auto get_weight = [&](Index pixel) {
    return mode == AlphaMode::straight ? load(pixel, channels) : opaque;
  };
  // Luma in eighths is precise enough to choose a background.
  constexpr auto luma_weights = channels == 3 ? std::array{2U, 5U, 1U} : std::array{8U, 0U, 0U};
  std::uint64_t luma_sum = 0;
  std::uint64_t alpha_sum = 0;
  for (Index pixel = 0; pixel < pixel_count; ++pixel) {
    std::uint64_t luma = 0;
    for (Index c = 0; c < channels; ++c) luma += luma_weights[c] * load(pixel, c);
    luma_sum += luma * get_weight(pixel);
    alpha_sum += load(pixel, channels);
  }
  const std::uint64_t background = luma_sum > 7 * opaque * alpha_sum ? 0 : opaque;
  for (Index pixel = 0; pixel < pixel_count; ++pixel) {
    const auto offset = background * (opaque - load(pixel, channels)) + opaque / 2;
    std::array<Sample, channels> result{};
    for (Index c = 0; c < channels; ++c) {
      result[c] = Sample(std::min((load(pixel, c) * get_weight(pixel) + offset) / opaque, opaque));
    }
    std::memcpy(samples + pixel * Index(sizeof result), result.data(), sizeof result);
  }
}

/// Removes the alpha sample that follows each pixel's channels, by compositing over white. If the
/// alpha-weighted mean luma exceeds 7/8, which white would hide, the background is black.
inline void composite_alpha(Image& image, AlphaMode mode = AlphaMode::straight) {
  const auto composite = [&]<ImageSample Sample> {
    const auto kernel =
        image.channels == 3 ? composite_samples<Sample, 3> : composite_samples<Sample, 1>;
    kernel(image.samples.data(), image.size.height * image.size.width, mode);
  };
  image.is_16_bit ? composite.operator()<std::uint16_t>() : composite.operator()<std::uint8_t>();
}

inline constexpr std::string_view exif_prefix{"Exif\0\0", 6};

/// Returns the orientation in an EXIF block, which may lack `exif_prefix`, or 1 if it has none.
inline int parse_exif_orientation(const unsigned char* data, std::size_t size) {
  std::string block(reinterpret_cast<const char*>(data), size);
  if (!block.starts_with(exif_prefix)) block.insert(0, exif_prefix);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(exif_data_new(), exif_data_unref);
  if (!exif) throw std::bad_alloc();
  exif_data_unset_option(exif.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(exif.get(), reinterpret_cast<const unsigned char*>(block.data()),
                      static_cast<unsigned>(block.size()));
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
