#pragma once

#include <optional>
#include <vector>

#include "layerwise/io/errors.hpp"
#include "layerwise/io/options.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The image shape and channel order of a file's rows, if they are images.
struct ImageLayout {
  std::optional<ImageShape> image;
  bool channels_last = false;

  bool moves_channels() const { return channels_last && image && image->channels > 1; }

  /// Returns the file's column for each channels-first column, or nothing if they are the same.
  std::vector<Index> order() const {
    if (!moves_channels()) return {};
    std::vector<Index> columns(image->size());
    const Index pixels = image->height * image->width;
    for (Index c = 0; c < image->size(); ++c)
      columns[c] = c % pixels * image->channels + c / pixels;
    return columns;
  }
};

/// Grey, grey with alpha, colour, or colour with alpha.
inline bool may_be_channels(Index size) { return size >= 1 && size <= 4; }

/// Interprets `sizes` as (height, width, channels).
inline ImageShape from_channels_last(ImageShape sizes) {
  return {sizes.width, sizes.channels, sizes.height};
}

inline bool ends_in_channels(ImageShape sizes) {
  return may_be_channels(sizes.width) && sizes.channels > 4 && sizes.height > 4;
}

/// Infers the layout of a 4-D array whose last three dimensions are `sizes`.
[[gnu::cold]] inline ImageLayout stated_layout(ImageShape sizes, const ReadOptions& options) {
  const ImageShape as_channels_last = from_channels_last(sizes);
  const auto& given = options.image;
  const bool square_with_bands = sizes.channels == sizes.height && sizes.width < sizes.height;
  const bool last = options.channels_last.value_or(
      ends_in_channels(sizes) || (given == as_channels_last && as_channels_last != sizes) ||
      (given == sizes && square_with_bands));
  const ImageShape image = last ? as_channels_last : sizes;
  if (!given) {
    const bool plain = may_be_channels(image.channels) && image.height > 4 && image.width > 4;
    if (!plain && !last) return {};
  } else if (*given != image && from_channels_last(*given) != image) {
    throw_file_error({"holds images of ", image, ", but the option `image` says ", *given});
  }
  return {image, last};
}

/// Takes the layout from `options`, for an array whose shape does not determine it.
[[gnu::cold]] inline ImageLayout given_layout(const std::vector<Index>& shape, Index cols,
                                              const ReadOptions& options) {
  if (!options.image) {
    if (options.channels_last == true)
      throw_file_error({"its channels cannot be moved: set `image` too"});
    return {};
  }
  const bool as_channels_last = ends_in_channels(*options.image);
  const ImageShape image = as_channels_last ? from_channels_last(*options.image) : *options.image;
  image.check_columns(cols);
  if (options.channels_last) return {image, *options.channels_last};
  if (shape.size() == 3) {
    if (image.channels == 1 && shape[1] == image.width && shape[2] != image.width) {
      throw_file_error({"holds images of 1x", shape[1], "x", shape[2],
                        ", but the option `image` says ", *options.image});
    }
    return {image, shape[2] == image.channels && shape[1] != image.channels};
  }
  if (as_channels_last && image.channels > 1) {
    throw_file_error({"its rows are flat, so they do not show whether the ", image.channels,
                      " channels of ", *options.image,
                      " come first or last; set the option `channels_last`"});
  }
  return {image, false};
}

/// `shape` is that of the file's array, or empty for a table.
inline ImageLayout image_layout(const std::vector<Index>& shape, Index cols,
                                const ReadOptions& options) {
  if (shape.size() != 4 || cols == 0 || cols > max_width) return given_layout(shape, cols, options);
  return stated_layout({shape[1], shape[2], shape[3]}, options);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
