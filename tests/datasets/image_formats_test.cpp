#include <array>
#include <random>

#include "datasets/files.hpp"
#include "datasets/sample_images.hpp"

namespace datasets_test {

/// Returns the first three channels of `pixels` as one planar row.
inline Matrix<float> make_planar_row(const Pixels& pixels) {
  const int area = pixels.height * pixels.width;
  auto row = empty_matrix<float>(1, 3 * area);
  for (int i = 0; i < 3 * area; ++i) {
    row(0, i) = pixels.samples[i % area * pixels.channels + i / area];
  }
  return row;
}

TEST_CASE_FIXTURE(Files, "each lossless format gives its pixels, and is rejected when truncated") {
  std::mt19937 generator(1);
  for (int width = 5; width < 9; ++width) {
    const Pixels pixels(11, width, 3, [&](int, int, int) { return generator(); });
    for (const auto& [format, bytes] : {std::pair{"PNG", png_of(pixels)},
                                        {"WebP", encode_webp(pixels)},
                                        {"TIFF", encode_tiff(pixels)},
                                        {"BMP", encode_bmp(pixels)},
                                        {"GIF", encode_gif(pixels)}}) {
      INFO(std::string(format), " of width ", width);
      put(bytes, "p/no_extension");
      CHECK(max_difference_from(fit_directory("p"), make_planar_row(pixels)) == 0);
      put(bytes.substr(0, bytes.size() - 40), "p/no_extension");
      CHECK_THROWS_CONTAINING(FileError, text("cannot be decoded as ", format), fit_directory("p"));
    }
  }
}

TEST_CASE_FIXTURE(Files, "a TIFF file keeps 16 bits, and one of signed samples is rejected") {
  const Pixels pixels(1, 2, 1, [](int, int x, int) { return 3 * x; });
  put(encode_tiff(pixels, {.bit_count = 16}), "p/a.tiff");
  CHECK(max_difference_from(fit_directory("p"), {{128 / 257.0F, (3 * 256 + 128) / 257.0F}}) < 1e-5);
  put(encode_tiff(pixels, {.bit_count = 16, .sample_format = 2}), "p/a.tiff");
  CHECK_THROWS_CONTAINING(FileError, "samples are signed", fit_directory("p"));
}

TEST_CASE_FIXTURE(Files, "alpha is composited over white, or over black if the image is white") {
  for (const int shade : {0, 100, 250, 255}) {
    CAPTURE(shade);
    constexpr std::array alphas{0, 51, 255};
    const Pixels icon(1, 3, 4, [&](int, int x, int c) { return c == 3 ? alphas[x] : shade; });
    const int background = shade < 250 ? 255 : 0;
    const Pixels expected(1, 3, 3, [&](int, int x, int) {
      return (shade * alphas[x] + background * (255 - alphas[x])) / 255;
    });
    // png_of writes an sRGB chunk, which must not change the result.
    for (const auto& bytes : {png_of(icon), encode_webp(icon), encode_tiff(icon)}) {
      put(bytes, "p/a.png");
      CHECK(max_difference_from(fit_directory("p"), make_planar_row(expected)) == 0);
    }
  }
}

TEST_CASE_FIXTURE(Files, "a JPEG file is decoded if its pixel data is complete") {
  const Pixels pixels(16, 32, 3, [](int y, int x, int) { return 5 * x + y * y % 7; });
  const auto check_decodes = [&](const std::string& bytes) {
    put(bytes, "p/a.jpg");
    CHECK(max_difference_from(fit_directory("p"), make_planar_row(pixels)) <= 2);
  };
  const auto jpeg = jpeg_of(pixels);
  const auto scan_offset = jpeg.find("\xff\xda");
  check_decodes(std::string(jpeg).insert(scan_offset, 2, '\0'));
  check_decodes(std::string(jpeg).replace(scan_offset + 11, 3, 3, '\0'));
  check_decodes(std::string(jpeg).replace(jpeg.find("JFIF") + 5, 1, "\2"));
  check_decodes(jpeg.substr(0, jpeg.size() - 2));
  check_decodes(jpeg_of(pixels, 1, [](jpeg_compress_struct& info) {
    info.comp_info[0].h_samp_factor = 4;
    info.comp_info[0].v_samp_factor = 2;
  }));
  const auto progressive =
      jpeg_of(pixels, 1, [](jpeg_compress_struct& info) { jpeg_simple_progression(&info); });
  check_decodes(progressive);
  for (const auto& bytes : {progressive.substr(0, progressive.rfind("\xff\xda")),
                            jpeg.substr(0, jpeg.size() - 30) + "\xff\xd9"}) {
    put(bytes, "p/a.jpg");
    CHECK_THROWS_CONTAINING(FileError, "its data is truncated", fit_directory("p"));
  }
}

TEST_CASE_FIXTURE(Files, "a row's thumbnail is upright, and is never enlarged") {
  const auto read_thumbnail = [&](const std::string& bytes) {
    put(bytes, "p/a.png");
    put(fit_directory("p").source.read_row(0).image, "thumbnail/a.png");
    return fit_directory("thumbnail");
  };
  const Pixels stored(2, 3, 1, [](int y, int x, int) { return 1 + 3 * y + x; });
  CHECK(max_difference_from(read_thumbnail(encode_tiff(stored, {.orientation = 6})),
                            {{4, 1, 5, 2, 6, 3}}) == 0);
  const Pixels wide(8, 1024, 3, [](int, int, int c) { return 100 * c; });
  const auto x = materialize(read_thumbnail(png_of(wide)).rows);
  REQUIRE(coding.image() == ImageShape{3, 4, 512});
  CHECK(x(0, 2 * 4 * 512) == 200);
  const Pixels large(160, 160, 3, [](int y, int, int c) { return c == 0 ? y : 0; });
  const auto thumbnail = read_thumbnail(jpeg_of(large));
  CHECK(max_difference_from(fit_directory("p"), materialize(thumbnail.rows)) < 4);
}

}  // namespace datasets_test
