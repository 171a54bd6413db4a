#pragma once

// Filter visualisation. Link layerwise::layerwise, or libpng (-lpng).

#include <png.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/core/input.hpp"
#include "layerwise/io/atomic_file.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class Contrast {
  symmetric,  // zero is mid-grey, which suits weights
  range       // the lowest value is black and the highest white, which suits images
};

struct FilterOptions {
  std::optional<Index> columns{};  // of the grid; by default it is about square
  std::optional<Index> zoom{};     // by default a filter is at least 48 pixels on its longer side
  Contrast contrast = Contrast::symmetric;

  void describe(Fields& fields) {
    fields.option("columns", columns, at_least(1));
    fields.option("zoom", zoom, at_least(1).at_most(256));
    fields.choice("contrast", contrast, {"symmetric", "range"});
  }
};

namespace detail {

// An 8-bit image in (height, width, channel) order.
struct Bitmap {
  Index height = 0;
  Index width = 0;
  Index channels = 1;
  std::vector<std::uint8_t> bytes{};
};

inline std::string to_png(const Bitmap& bitmap) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(bitmap.width);
  image.height = static_cast<png_uint_32>(bitmap.height);
  image.format = bitmap.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, bitmap.bytes.data(), 0, nullptr) ==
      0) {
    throw Error("a PNG of ", bitmap.width, " x ", bitmap.height, " pixels: ", image.message);
  }
  png.resize(size);
  return png;
}

inline std::vector<std::uint8_t> shades_of(std::span<const double> filter, Contrast contrast) {
  const auto ends = std::minmax_element(filter.begin(), filter.end());
  const double middle = contrast == Contrast::range ? *ends.first / 2 + *ends.second / 2 : 0;
  const double half_range = std::max(*ends.second - middle, middle - *ends.first);
  std::vector<std::uint8_t> shades;
  for (const double value : filter) {
    const double share = half_range > 0 ? (value - middle) / half_range : 0;
    shades.push_back(static_cast<std::uint8_t>(std::lround(127.5 + 127.5 * share)));
  }
  return shades;
}

inline Bitmap filter_grid(const Rows<double>& filters, ImageShape shape,
                          const FilterOptions& options) {
  constexpr Index min_side = 48;
  constexpr double max_pixels = 1 << 28;
  shape.check_columns(filters.cols());
  check_rows(filters, "the matrix of filters");
  // Unless they are RGB, channels are stacked vertically.
  if (shape.channels != 3) shape = {1, shape.channels * shape.height, shape.width};
  const Index count = filters.rows();
  const Index zoom =
      options.zoom.value_or(divide_up(min_side, std::max(shape.height, shape.width)));
  const Index gap = std::min<Index>(zoom, 4);
  const Index down = shape.height * zoom + gap;
  const Index across = shape.width * zoom + gap;
  const auto square = Index(std::ceil(std::sqrt(double(count) * double(down) / double(across))));
  const Index columns = std::min(count, options.columns.value_or(square));
  Bitmap grid{divide_up(count, columns) * down + gap, columns * across + gap, shape.channels};
  if (double(grid.height) * double(grid.width) > max_pixels) {
    throw InvalidInput(count, " filters make an image of ", grid.width, " x ", grid.height,
                       " pixels; allowed: at most ", Index(max_pixels), " in all");
  }
  grid.bytes.assign(grid.height * grid.width * grid.channels, 255);

  Buffer<double> scratch;
  for (Index f = 0; f < count; ++f) {
    const double* filter = filters.block(Range{f, f + 1}, scratch).data;
    const auto shades = shades_of({filter, filter + shape.size()}, options.contrast);
    const Index corner = (f / columns * down + gap) * grid.width + f % columns * across + gap;
    for (Index y = 0; y < shape.height * zoom; ++y) {
      auto* out = &grid.bytes[(corner + y * grid.width) * grid.channels];
      for (Index x = 0; x < shape.width * zoom; ++x) {
        for (Index c = 0; c < shape.channels; ++c) {
          *out++ = shades[(c * shape.height + y / zoom) * shape.width + x / zoom];
        }
      }
    }
  }
  return grid;
}

}  // namespace detail

/// Returns a PNG file that shows each row of `filters` as an image of `shape`, normalised
/// separately. Throws InvalidInput if the widths differ, a value is non-finite, or the grid is too
/// large.
///
/// A row is a channels-first image. Three channels are drawn as RGB, and any other number in grey,
/// one below another. The grid has at most 2^28 pixels.
template <Input X>
std::string filters_png(const X& filters, const ImageShape& shape,
                        const FilterOptions& options = {}) {
  return detail::to_png(
      detail::filter_grid(as_rows<double>(filters), shape, checked_options("filters", options)));
}

/// Writes `filters_png` to `path` atomically.
template <Input X>
void write_filters(const std::filesystem::path& path, const X& filters, const ImageShape& shape,
                   const FilterOptions& options = {}) {
  write_file(path, filters_png(filters, shape, options));
}

}  // namespace layerwise::inline LAYERWISE_ABI
