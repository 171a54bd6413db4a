#pragma once

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <string_view>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/io/directories/image.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Reads a PNG file's header into an Image, and its pixels on request.
class PngDecoder {
 public:
  PngDecoder(std::string_view bytes, Image& image) : unread_(bytes), image_(&image) {
    auto* png = state_.png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, this, handle_error, ignore_warning);
    auto* info = state_.info = png_create_info_struct(png);
    if (info == nullptr) throw std::bad_alloc();
    call_libpng([&] {
      png_set_read_fn(png, this, read_bytes);
      png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // set_header has the limit
      png_read_info(png, info);
    });
    image.set_header(png_get_image_height(png, info), png_get_image_width(png, info),
                     (png_get_color_type(png, info) & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1);
    image.is_16_bit = png_get_bit_depth(png, info) == 16;
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png, info, &size, &exif) == 0) return;
    image.orientation = parse_exif_orientation(exif, size);
  }

  void decode(ImageSize /*target*/) {
    auto* png = state_.png;
    int pass_count = 0;
    call_libpng([&] {
      png_set_expand(png);
      png_set_swap(png);
      pass_count = png_set_interlace_handling(png);
      png_read_update_info(png, state_.info);
    });
    const Index samples_per_pixel = png_get_channels(png, state_.info);
    unsigned char* samples = image_->allocate_samples(samples_per_pixel);
    call_libpng([&] {
      const auto row_bytes = Index(png_get_rowbytes(png, state_.info));
      for (Index y = 0; y < pass_count * image_->size.height; ++y) {
        png_read_row(png, samples + y % image_->size.height * row_bytes, nullptr);
      }
    });
    if (samples_per_pixel > image_->channels) composite_alpha(*image_);
  }

 private:
  struct State {
    png_structp png = nullptr;
    png_infop info = nullptr;

    ~State() { png_destroy_read_struct(&png, &info, nullptr); }
  };

  /// Errors leave `calls` by longjmp, so it must hold no object with a destructor.
  void call_libpng(FunctionRef<void()> calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): libpng reports errors in no other way
    if (setjmp(png_jmpbuf(state_.png)) != 0) {
      throw_file_error({"cannot be decoded as PNG: ", message_.data()});
    }
    calls();
  }

  static void handle_error(png_structp png, const char* message) {
    auto& buffer = static_cast<PngDecoder*>(png_get_error_ptr(png))->message_;
    std::snprintf(buffer.data(), buffer.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void ignore_warning(png_structp /*png*/, const char* /*message*/) {}

  static void read_bytes(png_structp png, png_bytep out, std::size_t count) {
    auto& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "its data is truncated");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(out), count));
  }

  std::string_view unread_;
  Image* image_;
  State state_;
  std::array<char, 128> message_{};
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
