#include "layerwise/report/filters.hpp"

#include "support.hpp"

namespace filters_test {

using namespace layerwise;

detail::Bitmap read_png(const std::filesystem::path& path) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  REQUIRE(png_image_begin_read_from_file(&image, path.c_str()) != 0);
  detail::Bitmap bitmap{image.height, image.width, PNG_IMAGE_PIXEL_CHANNELS(image.format)};
  bitmap.bytes.resize(bitmap.height * bitmap.width * bitmap.channels);
  REQUIRE(png_image_finish_read(&image, nullptr, bitmap.bytes.data(), 0, nullptr) != 0);
  return bitmap;
}

std::vector<int> pixel(const detail::Bitmap& bitmap, Index y, Index x) {
  const auto* first = &bitmap.bytes[(y * bitmap.width + x) * bitmap.channels];
  return {first, first + bitmap.channels};
}

TEST_CASE("an image shape is read from CxHxW") {
  CHECK(ImageShape::parse("3x32x16") == ImageShape{3, 32, 16});
  CHECK(ImageShape::parse("1X2X3").size() == 6);
  for (const char* words :
       {"", "28x28", "1x2x3x4", "1x2x", "x2x3", "1x2.5x3", "1x1x99999999999999999999"}) {
    CHECK_THROWS_CONTAINING(InvalidOption, "written as 1x28x28", ImageShape::parse(words));
  }
  CHECK_THROWS_CONTAINING(InvalidOption, "height is 0", ImageShape::parse("1x0x3"));
  CHECK_THROWS_CONTAINING(InvalidOption, "too large", ImageShape::parse("9999999x9999999x9999999"));
}

TEST_CASE("each filter has its own contrast, with zero as mid-grey") {
  const support::Scratch directory;
  const Matrix<float> filters{{-1, 1}, {0, 500}, {0, 0}};
  write_filters(directory / "a.png", filters, {1, 1, 2}, {.columns = 2, .zoom = 1});
  const std::vector<std::uint8_t> expected{255, 255, 255, 255, 255, 255, 255,  //
                                           255, 0,   255, 255, 128, 255, 255,  //
                                           255, 255, 255, 255, 255, 255, 255,  //
                                           255, 128, 128, 255, 255, 255, 255,  //
                                           255, 255, 255, 255, 255, 255, 255};
  CHECK(read_png(directory / "a.png").bytes == expected);
}

TEST_CASE("three channels are colours, channels first, and small filters are enlarged") {
  const support::Scratch directory;
  write_filters(directory / "a.png", Matrix<int>{{9, 4, 4, 4, 4, 9}}, {3, 1, 2},
                {.contrast = Contrast::range});
  const auto bitmap = read_png(directory / "a.png");
  REQUIRE(bitmap.width == 4 + 48 + 4);
  CHECK(pixel(bitmap, 4, 4) == std::vector{255, 0, 0});
  CHECK(pixel(bitmap, 27, 51) == std::vector{0, 0, 255});
}

TEST_CASE("filters that cannot be drawn leave the old file") {
  const support::Scratch directory;
  const auto path = directory / "a.png";
  write_file(path, "old");
  CHECK_THROWS_CONTAINING(InvalidInput, "1x2x2 has 4 numbers, but a row has 2",
                          write_filters(path, Matrix<float>{{1, 2}}, {1, 2, 2}));
  CHECK_THROWS_CONTAINING(InvalidInput, "NaN",
                          write_filters(path, Matrix<float>{{1, NAN}}, {1, 1, 2}));
  CHECK(std::filesystem::file_size(path) == 3);
}

}  // namespace filters_test
