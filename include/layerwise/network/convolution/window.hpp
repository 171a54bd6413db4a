#pragma once

#include "layerwise/network/module.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The geometry of a sliding window over a zero-padded image.
struct Window {
  ImageShape in;
  Index height = 1;
  Index width = 1;
  Index stride = 1;
  Index margin_above = 0;
  Index margin_left = 0;

  // Returns a square window, or a 1-D one on a signal. Throws InvalidInput if it exceeds the padded
  // input.
  static Window on(const ModulePlan& plan, Index size, Index stride, Index padding) {
    const bool flat = plan.is_signal();
    const Window window{plan.in, flat ? 1 : size, size, stride, flat ? 0 : padding, padding};
    const bool is_table = plan.rows.size() == plan.rows.channels && window.pixels_in() == 1;
    if ((is_table && size > 1) || window.height > plan.in.height + 2 * window.margin_above ||
        size > plan.in.width + 2 * padding) {
      throw InvalidInput("its input of ", plan.in, " is smaller than its window of ", window.height,
                         'x', size, is_table ? "; set the option `image`" : "");
    }
    return window;
  }

  Index lines() const { return (in.height + 2 * margin_above - height) / stride + 1; }
  Index across() const { return (in.width + 2 * margin_left - width) / stride + 1; }
  Index positions() const { return lines() * across(); }
  Index pixels_in() const { return in.height * in.width; }
  Index size() const { return height * width * in.channels; }

  bool is_one_pixel() const {
    return height * width * stride == 1 && margin_above + margin_left == 0;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
