#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/model/composite.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct PatchOptions {
  ImageShape image{};
  Index size = 6;  // patch side, clamped to the image's
  Index stride = 1;
  Index grid = 3;  // pooling regions per axis, at most the patch count
  Index samples = 100'000;
  std::int64_t seed = 0;

  void describe(Fields& fields) {
    fields.part("image", image);
    fields.option("size", size, any_width);
    fields.option("stride", stride, any_width);
    fields.option("grid", grid, any_width);
    fields.option("samples", samples, at_least(2).at_most(1e9));
    fields.option("seed", seed);
  }
};

namespace detail {

// The patch positions and pooling regions along one axis of an image.
struct PatchAxis {
  PatchAxis(Index length, const PatchOptions& options)
      : size(std::min(options.size, length)),
        positions((length - size) / options.stride + 1),
        pools(std::min(options.grid, positions)) {}

  Index pool_of(Index position) const { return (2 * position + 1) * pools / (2 * positions); }

  Index size;
  Index positions;
  Index pools;
};

}  // namespace detail

/// Convolutional feature extraction (Coates et al. 2011): trains `Inner` on random patches, applies
/// it at every position, and average-pools its features over a grid. The output order is grid row,
/// grid column, feature.
template <Layer Inner>
class Patches : public detail::CompositeLayer<Patches<Inner>, detail::NumberOf<Inner>> {
  using T = detail::NumberOf<Inner>;

 public:
  static constexpr bool keeps_rows = false;

  static constexpr bool is_continuable() { return Continuable<Inner>; }

  Patches() = default;
  explicit Patches(const PatchOptions& options, Inner inner = Inner())
      : options_(checked_options("Patches", options)), inner_(std::move(inner)) {}

  std::string name() const { return "Patches<" + inner_.name() + '>'; }
  Index outputs() const { return down().pools * across().pools * inner_.outputs(); }
  const PatchOptions& options() const { return options_; }
  const Inner& inner() const { return inner_; }

  /// Returns the shape of the inner layer's input.
  ImageShape patch() const { return {options_.image.channels, down().size, across().size}; }

  void encode(Block<const T> in, Block<T> out) const {
    const Index width = across().positions;
    const Index lines =
        std::clamp<Index>(192 / width, 1, down().positions);  // to stay in the cache
    Buffer<T> patches;
    Buffer<T> features;
    for (Index r = 0; r < in.rows; ++r) {
      const Block<T> pools{out.row(r), down().pools * across().pools, inner_.outputs(),
                           inner_.outputs()};
      std::vector<Index> counts(pools.rows);
      detail::fill(pools, 0);
      detail::for_each_chunk({0, down().positions * width}, lines * width, [&](Range positions) {
        patches.resize(positions.size(), patch().size());
        extract_patches(in.row(r), positions, patches.view());
        inner_.apply(Rows<T>(std::as_const(patches).view()))
            .read(Range{0, positions.size()}, features.resize(positions.size(), pools.cols));
        add_to_pools(features.view(), positions, pools, counts);
      });
      for_cells(pools, [=, count = counts.data()](Cells<T> at) {
        at.store(pools, at(pools) / static_cast<T>(count[at.row]));
      });
    }
  }

  void describe_options(Fields& fields) { options_.describe(fields); }

  void for_each_inner(this auto& self, const auto& visit) { visit(self.inner_, "inner"); }
  void fit_inner_layers(detail::ParallelPass<T>& parts) { parts.fit_next(inner_); }

  Rows<T> inner_rows(const Rows<T>& x) const {
    options_.image.check_axis_order();
    options_.image.check_columns(x.cols());
    return Rows<T>(sample(x));
  }

  Index inner_inputs() const {
    options_.image.check_columns(this->inputs());
    return patch().size();
  }

 private:
  detail::PatchAxis down() const { return {options_.image.height, options_}; }
  detail::PatchAxis across() const { return {options_.image.width, options_}; }

  // Copies the patches at `positions`, which are numbered in row-major order, to `out`.
  void extract_patches(const T* pixels, Range positions, Block<T> out) const {
    const ImageShape image = options_.image;
    const ImageShape shape = patch();
    const Index width = across().positions;
    for (Index p = positions.begin; p < positions.end; ++p) {
      const T* corner = pixels + (p / width * image.width + p % width) * options_.stride;
      T* to = out.row(p - positions.begin);
      for (Index channel = 0; channel < shape.channels; ++channel) {
        for (Index y = 0; y < shape.height; ++y, to += shape.width) {
          const T* from = corner + (channel * image.height + y) * image.width;
          for_cells<T>({0, 1}, {0, shape.width}, [=](Cells<T> at) { at.store(to, at.load(from)); });
        }
      }
    }
  }

  void add_to_pools(Block<const T> features, Range positions, Block<T> pools,
                    std::vector<Index>& counts) const {
    const auto y = down();
    const auto x = across();
    for (Index p = positions.begin; p < positions.end; ++p) {
      const Index pool = y.pool_of(p / x.positions) * x.pools + x.pool_of(p % x.positions);
      ++counts[pool];
      for_cells<T>({0, 1}, {0, pools.cols},
                   [sum = pools.row(pool), term = features.row(p - positions.begin)](Cells<T> at) {
                     at.store(sum, at.load(sum) + at.load(term));
                   });
    }
  }

  // Samples patches round-robin over the images, reading each image once.
  Matrix<T> sample(const Rows<T>& x) const {
    const Random random(options_.seed);
    const Index positions = down().positions * across().positions;
    const Index count = std::min(options_.samples, x.rows() * positions);
    const auto order = random.fork(0).permutation(x.rows());
    auto patches = empty_matrix<T>(count, patch().size());
    Buffer<T> scratch;
    for (Index first = 0; first < std::min(count, x.rows()); ++first) {
      const auto image = x.block(Range{order[first], order[first] + 1}, scratch);
      for (Index i = first; i < count; i += x.rows()) {
        const Index position = random.below(positions, i);
        extract_patches(image.data, {position, position + 1},
                        block_of(patches).row_range({i, i + 1}));
      }
    }
    return patches;
  }

  PatchOptions options_;
  Inner inner_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
