#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <ostream>
#include <string_view>

#include "layerwise/core/fields.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The shape of an image that is stored in one row, in channel, height, width (CHW) order.
struct ImageShape {
  Index channels = 1;
  Index height = 1;
  Index width = 1;

  /// Parses "CxHxW", such as "3x32x32". Throws InvalidOption if it is malformed or out of range.
  static ImageShape parse(std::string_view shape_text) {
    std::array<Index, 3> sizes{};
    std::string_view rest = shape_text;
    for (Index& size : sizes) {
      const auto field =
          rest.substr(0, &size == &sizes.back() ? rest.size() : rest.find_first_of("xX"));
      const auto read = std::from_chars(field.data(), field.data() + field.size(), size);
      if (read.ec != std::errc{} || read.ptr != field.data() + field.size()) {
        throw InvalidOption("the image shape is \"", shape_text,
                            "\"; allowed: channels x height x width, written as 1x28x28");
      }
      rest.remove_prefix(std::min(rest.size(), field.size() + 1));
    }
    return checked_options("the image shape", ImageShape{sizes[0], sizes[1], sizes[2]});
  }

  Index size() const { return channels * height * width; }

  /// Throws InvalidOption if the shape is out of range, or InvalidInput if size() != `cols`.
  void check_columns(Index cols) const {
    if (checked_options("the image shape", *this).size() == cols) return;
    throw InvalidInput("an image of ", *this, " has ", size(), " numbers, but a row has ", cols);
  }

  /// Whether the sizes look like (height, width, channels), as 28 x 28 x 1 does.
  bool looks_channels_last() const {
    const auto [shorter, longer] = std::minmax(channels, height);
    return (width == 1 || width == 3 || width == 4) && shorter >= 8 && longer <= 2 * shorter;
  }

  /// Throws InvalidOption if `looks_channels_last()`.
  void check_axis_order() const {
    if (!looks_channels_last()) return;
    throw InvalidOption("the image shape ", *this, " has ", channels,
                        " channels; the order is {channels, height, width}, as in ImageShape{",
                        width, ", ", channels, ", ", height, "}. If it does have ", channels,
                        " channels, transpose each image so that its width is ", height);
  }

  void describe(Fields& fields) {
    fields.option("channels", channels, any_width);
    fields.option("height", height, any_width);
    fields.option("width", width, any_width);
    if (double(channels) * double(height) * double(width) > double(max_width)) {
      throw InvalidOption(*this, " is too large; allowed: at most ", max_width, " numbers");
    }
  }

  bool operator==(const ImageShape&) const = default;

  friend std::ostream& operator<<(std::ostream& out, const ImageShape& shape) {
    return out << shape.channels << 'x' << shape.height << 'x' << shape.width;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
