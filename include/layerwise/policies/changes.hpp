#pragma once

#include "layerwise/policies/warps.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A data augmentation that modifies the values of one view in place. `view` has one row per
/// channel, and `batch` holds the unmodified rows of the batch. Both are standardised.
template <class C>
concept Change = requires(const C& c, Block<float> view, Block<const float> batch, Random random) {
  { C::name() } -> std::convertible_to<std::string>;
  c.change(view, batch, random);
};

/// Colour jitter. Each option is the maximum magnitude of a uniform random change.
struct Colour {
  double brightness = 0.8;  // added to all channels, in standard deviations
  double tint = 0.2;        // added to each channel independently
  double contrast = 0.4;    // a factor from 1 - this to 1 + this
  double saturation = 0.4;  // a factor, as for contrast
  double grey = 0.2;        // probability of conversion to greyscale

  static std::string name() { return "Colour"; }

  void describe(Fields& fields) {
    fields.option("brightness", brightness, at_least(0));
    fields.option("tint", tint, at_least(0));
    fields.option("contrast", contrast, at_least(0).at_most(1));
    fields.option("saturation", saturation, at_least(0).at_most(1));
    fields.option("grey", grey, at_least(0).at_most(1));
  }

  template <Real T>
  void change(Block<T> view, ConstBlock<T> /*batch*/, Random random) const {
    const double sum =
        sum_cells<T>({0, view.rows}, {0, view.cols}, [=](auto at) { return at(view); });
    const double gain = 1 + detail::uniform_symmetric(contrast, random, 0);
    const double offset = detail::uniform_symmetric(brightness, random, 1) +
                          (1 - gain) * sum / double(view.rows * view.cols);
    const bool is_grey = random.uniform<double>(2) < grey;
    const auto colour = T(is_grey ? 0 : 1 + detail::uniform_symmetric(saturation, random, 3));
    for_cells<T>({0, 1}, {0, view.cols}, [=, max_tint = is_grey ? 0 : tint](Cells<T> at) {
      Pack<T> luminance(0);
      for (Index c = 0; c < view.rows; ++c) luminance += at.load(view.row(c)) * (1 / T(view.rows));
      for (Index c = 0; c < view.rows; ++c) {
        const Pack<T> value = luminance + (at.load(view.row(c)) - luminance) * colour;
        at.store(view.row(c),
                 value * T(gain) + T(offset + detail::uniform_symmetric(max_tint, random, 4 + c)));
      }
    });
  }
};

/// Swap noise for tables: with probability `level`, replaces a value by that of the same column in
/// a random row of the batch.
struct SwappedCells {
  double level = 0.2;

  static std::string name() { return "SwappedCells"; }
  void describe(Fields& fields) { fields.option("level", level, at_least(0).below(1)); }

  template <Real T>
  void change(Block<T> view, ConstBlock<T> batch, Random random) const {
    if (level == 0) return;
    T* cells = view.data;
    const auto probability = T(level);
    const auto last = int(batch.rows - 1);
#pragma omp simd
    for (Index c = 0; c < batch.cols; ++c) {
      // Conditional on being below 1, the draw is still uniform, so it also selects the row.
      const T draw = random.uniform<T>(c) / probability;
      if (draw < 1) cells[c] = batch(std::min(int(draw * T(batch.rows)), last), c);
    }
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
