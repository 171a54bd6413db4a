#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>  // jpeglib.h uses FILE
#include <string_view>

// clang-format off: jerror.h depends on the configuration that jpeglib.h includes
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "layerwise/core/function_ref.hpp"
#include "layerwise/io/directories/image.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Reads a JPEG file's header into an Image, and its pixels on request. Of libjpeg's warnings,
/// only those of missing pixel data are errors.
class JpegDecoder {
 public:
  JpegDecoder(std::string_view bytes, Image& image) : image_(&image) {
    auto* info = &state_.info;
    info->err = jpeg_std_error(&error_manager_);
    info->client_data = this;
    error_manager_.error_exit = handle_error;
    error_manager_.emit_message = handle_message;
    progress_manager_.progress_monitor = check_scan_count;
    call_libjpeg([&] {
      jpeg_create_decompress(info);
      info->progress = &progress_manager_;
      jpeg_mem_src(info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(info, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(info, TRUE);
    });
    image.set_header(info->image_height, info->image_width, info->num_components == 1 ? 1 : 3);
    for (const auto* marker = info->marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<char*>(marker->data), marker->data_length);
      if (!data.starts_with(exif_prefix)) continue;
      image.orientation = parse_exif_orientation(marker->data, marker->data_length);
      break;
    }
  }

  /// Scales down by 2, 4 or 8, which is faster, if the result has twice the `target` size.
  void decode(ImageSize target) {
    Image& image = *image_;
    auto* info = &state_.info;
    Index denominator = 8;
    while (denominator > 1 && (image.size.height < 2 * denominator * target.height ||
                               image.size.width < 2 * denominator * target.width)) {
      denominator /= 2;
    }
    image.scale_denominator = denominator;
    info->scale_denom = denominator;
    const bool is_cmyk = info->out_color_space == JCS_CMYK;
    if (!is_cmyk) info->out_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    call_libjpeg([&] {
      may_lack_end_marker_ = jpeg_has_multiple_scans(info) == FALSE && info->arith_code == FALSE;
      jpeg_start_decompress(info);
    });
    image.size = {info->output_height, info->output_width};
    unsigned char* samples = image.allocate_samples(info->output_components);
    call_libjpeg([&] {
      const Index row_bytes = image.size.width * info->output_components;
      std::array<unsigned char*, 16> rows{};
      while (info->output_scanline < info->output_height) {
        const Index first = info->output_scanline;
        const Index count = std::min<Index>(rows.size(), image.size.height - first);
        for (Index r = 0; r < count; ++r) rows[r] = samples + (first + r) * row_bytes;
        jpeg_read_scanlines(info, rows.data(), count);
      }
    });
    if (is_cmyk) convert_cmyk_to_rgb();
  }

 private:
  static constexpr int max_scan_count = 500;

  struct State {
    jpeg_decompress_struct info{};

    ~State() { jpeg_destroy_decompress(&info); }
  };

  /// Errors leave `calls` by longjmp, so it must hold no object with a destructor.
  void call_libjpeg(FunctionRef<void()> calls) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): libjpeg reports errors in no other way
    if (setjmp(jump_buffer_) != 0)
      throw_file_error({"cannot be decoded as JPEG: ", message_.data()});
    calls();
  }

  static JpegDecoder& get_decoder(j_common_ptr info) {
    return *static_cast<JpegDecoder*>(info->client_data);
  }

  [[noreturn]] void abort_decoding(const char* message) {
    std::snprintf(message_.data(), message_.size(), "%s", message);
    std::longjmp(jump_buffer_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp): see call_libjpeg
  }

  static void handle_error(j_common_ptr info) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    info->err->format_message(info, message.data());
    get_decoder(info).abort_decoding(message.data());
  }

  /// A single Huffman-coded scan that lacks data raises JWRN_HIT_MARKER. In other files, the end
  /// marker is the only evidence that the data is complete.
  static void handle_message(j_common_ptr info, int /*level*/) {
    JpegDecoder& decoder = get_decoder(info);
    const int code = info->err->msg_code;
    if (code == JWRN_HIT_MARKER || (code == JWRN_JPEG_EOF && !decoder.may_lack_end_marker_)) {
      decoder.abort_decoding("its data is truncated");
    }
  }

  static void check_scan_count(j_common_ptr info) {
    JpegDecoder& decoder = get_decoder(info);
    if (decoder.state_.info.input_scan_number <= max_scan_count) return;
    decoder.abort_decoding("it has more than 500 scans");
  }

  /// The samples are inverted, by Adobe's convention: 255 is no ink.
  void convert_cmyk_to_rgb() {
    unsigned char* samples = image_->samples.data();
    for (Index pixel = 0; pixel < image_->size.height * image_->size.width; ++pixel) {
      const int black = samples[4 * pixel + 3];
      for (Index c = 0; c < 3; ++c) samples[3 * pixel + c] = samples[4 * pixel + c] * black / 255;
    }
  }

  Image* image_;
  bool may_lack_end_marker_ = false;
  jpeg_error_mgr error_manager_{};
  jpeg_progress_mgr progress_manager_{};
  std::jmp_buf jump_buffer_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  State state_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
