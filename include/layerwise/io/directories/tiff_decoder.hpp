#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string_view>
#include <vector>

#include "layerwise/io/directories/image.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Reads the header of a TIFF file's first page into an Image, and its pixels on request.
class TiffDecoder {
 public:
  TiffDecoder(std::string_view bytes, Image& image) : bytes_(bytes), image_(&image) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), record_message, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), record_message, nullptr);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), max_block_bytes);
    tiff_.reset(TIFFClientOpenExt("file", "rm", this, read_bytes, read_bytes, seek_to, close_file,
                                  get_file_size, nullptr, nullptr, options.get()));
    if (!tiff_) throw_decoding_error(message_.data());

    const int photometric = get_field(TIFFTAG_PHOTOMETRIC);
    const bool is_grey = photometric <= PHOTOMETRIC_MINISBLACK;
    image.set_header(get_field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                     get_field<std::uint32_t>(TIFFTAG_IMAGEWIDTH), is_grey ? 1 : 3);
    image.orientation = std::clamp<int>(get_field(TIFFTAG_ORIENTATION), 1, 8);
    if (get_field(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT) {
      throw_decoding_error("its samples are signed or floating-point; allowed: unsigned integers");
    }
    std::uint16_t extra_count = 0;
    std::uint16_t* extra_types = nullptr;
    TIFFGetFieldDefaulted(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extra_count, &extra_types);
    if (extra_count > 0) alpha_type_ = extra_types[0];
    const int samples_per_pixel = get_field(TIFFTAG_SAMPLESPERPIXEL);
    if (extra_count > 1 || (is_grey && samples_per_pixel > 1 + int(has_alpha()))) {
      throw_file_error(
          {"is a TIFF file of ", samples_per_pixel, " bands; allowed: grey or colour, and alpha"});
    }
    const int bit_count = get_field(TIFFTAG_BITSPERSAMPLE);
    is_interleaved_ =
        (photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_RGB) &&
        (bit_count == 8 || bit_count == 16) &&
        samples_per_pixel == image.channels + Index(has_alpha()) &&
        (samples_per_pixel == 1 || get_field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG);
    image.is_16_bit = is_interleaved_ && bit_count == 16;
  }

  void decode(ImageSize /*target*/) { is_interleaved_ ? copy_blocks() : convert_to_rgba(); }

 private:
  static constexpr Index max_block_bytes = Index{1} << 30;

  bool has_alpha() const { return alpha_type_ != EXTRASAMPLE_UNSPECIFIED; }

  template <std::unsigned_integral Value = std::uint16_t>
  Value get_field(std::uint32_t tag) const {
    Value value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  /// Copies strips or tiles that have an Image's layout, which keeps all 16 bits of a sample.
  void copy_blocks() {
    TIFF* tiff = tiff_.get();
    const auto [height, width] = image_->size;
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const Index block_width = is_tiled ? get_field<std::uint32_t>(TIFFTAG_TILEWIDTH) : width;
    const Index block_height =
        get_field<std::uint32_t>(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    const Index block_bytes = is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    if (block_bytes < 1 || block_bytes > max_block_bytes || block_height < 1) {
      throw_decoding_error("the size of its strips or tiles is invalid");
    }
    const Index samples_per_pixel = image_->channels + Index(has_alpha());
    const Index pixel_bytes = samples_per_pixel * image_->get_sample_bytes();
    unsigned char* samples = image_->allocate_samples(samples_per_pixel);
    std::vector<unsigned char> block(block_bytes);
    const auto read_block = is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    std::uint32_t block_index = 0;
    for (Index top = 0; top < height; top += block_height) {
      for (Index left = 0; left < width; left += block_width) {
        const Index row_count = std::min(block_height, height - top);
        const Index byte_count = read_block(tiff, block_index++, block.data(), block_bytes);
        if (byte_count < row_count * block_width * pixel_bytes) {
          throw_decoding_error(message_.data());
        }
        for (Index r = 0; r < row_count; ++r) {
          std::copy_n(block.data() + r * block_width * pixel_bytes,
                      std::min(block_width, width - left) * pixel_bytes,
                      samples + ((top + r) * width + left) * pixel_bytes);
        }
      }
    }
    if (!has_alpha()) return;
    composite_alpha(*image_, alpha_type_ == EXTRASAMPLE_ASSOCALPHA ? AlphaMode::premultiplied
                                                                   : AlphaMode::straight);
  }

  /// Reads all other layouts, such as palettes, CMYK and bilevel scans, at 8 bits per sample.
  void convert_to_rgba() {
    const auto [height, width] = image_->size;
    std::vector<std::uint32_t> pixels(height * width);
    // Requesting the stored orientation leaves the pixels in their stored order.
    if (TIFFReadRGBAImageOriented(tiff_.get(), width, height, pixels.data(), image_->orientation,
                                  1) == 0) {
      throw_decoding_error(message_.data());
    }
    unsigned char* out = image_->allocate_samples(image_->channels + 1);
    for (const std::uint32_t pixel : pixels) {
      for (Index c = 0; c < image_->channels; ++c) *out++ = std::uint8_t(pixel >> (8 * c));
      *out++ = has_alpha() ? TIFFGetA(pixel) : 255;
    }
    composite_alpha(*image_, AlphaMode::premultiplied);
  }

  [[noreturn]] static void throw_decoding_error(const char* cause) {
    throw_file_error({"cannot be decoded as TIFF: ", cause});
  }

  /// Keeps libtiff's last error, and keeps errors and warnings off the standard error stream.
  [[gnu::format(printf, 4, 0)]] static int record_message(TIFF* /*tiff*/, void* context,
                                                          const char* /*module*/,
                                                          const char* format, va_list arguments) {
    if (context == nullptr) return 1;
    auto& message = static_cast<TiffDecoder*>(context)->message_;
    std::vsnprintf(message.data(), message.size(), format, arguments);
    return 1;
  }

  static tmsize_t read_bytes(thandle_t context, void* out, tmsize_t count) {
    auto& decoder = *static_cast<TiffDecoder*>(context);
    if (decoder.offset_ >= decoder.bytes_.size()) return 0;
    count = tmsize_t(decoder.bytes_.copy(static_cast<char*>(out), count, decoder.offset_));
    decoder.offset_ += count;
    return count;
  }

  static toff_t seek_to(thandle_t context, toff_t offset, int origin) {
    auto& decoder = *static_cast<TiffDecoder*>(context);
    if (origin == SEEK_CUR) offset += decoder.offset_;
    if (origin == SEEK_END) offset += decoder.bytes_.size();
    return decoder.offset_ = offset;
  }

  static toff_t get_file_size(thandle_t context) {
    return static_cast<TiffDecoder*>(context)->bytes_.size();
  }

  static int close_file(thandle_t /*context*/) { return 0; }

  std::string_view bytes_;
  toff_t offset_ = 0;
  Image* image_;
  int alpha_type_ = EXTRASAMPLE_UNSPECIFIED;
  bool is_interleaved_ = false;  // whether the samples have an Image's layout
  std::array<char, 160> message_{"its data is truncated or corrupt"};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
