#pragma once

#include <png.h>
#include <webp/encode.h>

#include <array>
#include <cstdint>
#include <cstdio>  // jpeglib.h uses FILE
#include <cstdlib>
#include <string>
#include <vector>

// clang-format off
#include <jpeglib.h>
// clang-format on

namespace support {

/// Samples line by line, with each pixel's channels together.
struct Pixels {
  int height = 0;
  int width = 0;
  int channels = 1;
  std::vector<std::uint8_t> samples;

  Pixels(int lines, int columns, int depth, const auto& sample_at)
      : height(lines), width(columns), channels(depth) {
    for (int i = 0; i < height * width * channels; ++i) {
      samples.push_back(sample_at(i / channels / width, i / channels % width, i % channels));
    }
  }
};

inline std::string png_of(const void* samples, int height, int width, png_uint_32 format) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = height;
  image.width = width;
  image.format = format;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, 0);
  png_image_write_to_memory(&image, bytes.data(), &size, 0, samples, 0, nullptr);
  return bytes.substr(0, size);
}

/// Grey, grey with alpha, colour, or colour with alpha.
inline std::string png_of(const Pixels& pixels) {
  return png_of(pixels.samples.data(), pixels.height, pixels.width, pixels.channels - 1);
}

/// `configure` may change libjpeg's settings.
inline std::string jpeg_of(const Pixels& pixels, char orientation = 1,
                           void (*configure)(jpeg_compress_struct&) = nullptr) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct info{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* encoded = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &encoded, &size);
  info.image_height = pixels.height;
  info.image_width = pixels.width;
  info.input_components = pixels.channels;
  info.in_color_space = pixels.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
  if (configure != nullptr) configure(info);
  jpeg_start_compress(&info, TRUE);
  auto samples = pixels.samples;
  for (int y = 0; y < pixels.height; ++y) {
    auto* row = &samples[y * pixels.width * pixels.channels];
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string bytes(reinterpret_cast<const char*>(encoded), size);
  std::free(encoded);
  // An EXIF block whose one entry is the orientation.
  using namespace std::string_literals;
  return bytes.insert(2, "\xff\xe1\0\x22"s + "Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0"s +
                             orientation + "\0\0\0\0\0\0"s);
}

/// Lossless, from 3 or 4 channels.
inline std::string encode_webp(const Pixels& pixels) {
  const auto encode = pixels.channels == 3 ? WebPEncodeLosslessRGB : WebPEncodeLosslessRGBA;
  std::uint8_t* encoded = nullptr;
  const auto size = encode(pixels.samples.data(), pixels.width, pixels.height,
                           pixels.width * pixels.channels, &encoded);
  const std::string bytes(reinterpret_cast<const char*>(encoded), size);
  WebPFree(encoded);
  return bytes;
}

inline std::string pack_little_endian(int byte_count, std::initializer_list<int> values) {
  std::string bytes;
  for (const unsigned value : values) {
    for (int i = 0; i < byte_count; ++i) bytes += char(value >> (8U * i));
  }
  return bytes;
}

/// Bottom-up, from 3 channels.
inline std::string encode_bmp(const Pixels& pixels) {
  std::string body;
  for (int y = pixels.height - 1; y >= 0; --y) {
    for (int i = 0; i < 3 * pixels.width; ++i) {
      body += char(pixels.samples[3 * y * pixels.width + i / 3 * 3 + 2 - i % 3]);
    }
    body.resize((body.size() + 3) / 4 * 4);
  }
  const int size = 54 + int(body.size());
  return "BM" + pack_little_endian(4, {size, 0, 54, 40, pixels.width, pixels.height}) +
         pack_little_endian(2, {1, 24}) + std::string(24, '\0') + body;
}

/// From 3 channels and at most 126 pixels, each with its own palette entry and LZW code.
inline std::string encode_gif(const Pixels& pixels) {
  std::string palette(pixels.samples.begin(), pixels.samples.end());
  palette.resize(3 * 128);
  std::string codes = "\x80";
  for (int i = 0; i < pixels.height * pixels.width; ++i) codes += char(i);
  codes += '\x81';
  return "GIF89a" + pack_little_endian(2, {pixels.width, pixels.height}) +
         pack_little_endian(1, {0x86, 0, 0}) + palette + ',' +
         pack_little_endian(2, {0, 0, pixels.width, pixels.height}) +
         pack_little_endian(1, {0, 7, int(codes.size())}) + codes + '\0' + ';';
}

struct TiffFields {
  int bit_count = 8;  // at 16, the low byte of each sample is 128
  int orientation = 1;
  bool is_inverted = false;  // whether grey 0 is white
  int sample_format = 1;
};

/// One uncompressed strip. An even count of channels ends in straight alpha.
inline std::string encode_tiff(const Pixels& pixels, TiffFields fields = {}) {
  std::string body;
  for (const char sample : pixels.samples) {
    if (fields.bit_count == 16) body += '\x80';
    body += sample;
  }
  std::vector<std::array<int, 2>> entries{{256, pixels.width},
                                          {257, pixels.height},
                                          {258, fields.bit_count},
                                          {262, pixels.channels > 2 ? 2 : int(!fields.is_inverted)},
                                          {273, 256},
                                          {274, fields.orientation},
                                          {277, pixels.channels},
                                          {279, int(body.size())},
                                          {339, fields.sample_format}};
  if (pixels.channels % 2 == 0) entries.insert(entries.end() - 1, {338, 2});
  std::string header = "II" + pack_little_endian(2, {42, 8, 0, int(entries.size())});
  for (const auto [tag, value] : entries) header += pack_little_endian(2, {tag, 3, 1, 0, value, 0});
  header.resize(256);
  return header + body;
}

}  // namespace support
