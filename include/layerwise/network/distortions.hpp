#pragma once

#include "layerwise/network/parts.hpp"
#include "layerwise/policies/changes.hpp"
#include "layerwise/policies/noises.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// One data augmentation: geometric (Warp), photometric (Change) or element-wise (Noise).
template <class D>
concept Distortion = Warp<D> || Change<D> || Noise<D>;

namespace detail {

// Per-thread scratch memory for augmenting images.
template <Real T>
class AugmentationBuffer {
 public:
  explicit AugmentationBuffer(ImageShape image) : image_(image) {}

  Block<T> by_channel(T* row) const { return {row, image_.channels, pixels(), pixels()}; }

  // Returns the identity sampling grid.
  Places<T> reset_grid() {
    if (identity_grid_.rows() == 0) {
      identity_grid_.resize(2, pixels());
      for (Index p = 0; p < pixels(); ++p) {
        const Index line = p / image_.width;
        identity_grid_(0, p) = T(p % image_.width) - T(image_.width - 1) / 2;
        identity_grid_(1, p) = T(line) - T(image_.height - 1) / 2;
      }
    }
    grid_ = identity_grid_;
    return {image_, grid_.view()};
  }

  // Bilinear interpolation at the grid's coordinates, with edge pixels replicated.
  void resample(const T* row, T* view) const {
    const auto width = int(image_.width);
    const auto height = int(image_.height);
    const int right = std::min(width - 1, 1);
    const int below = height > 1 ? width : 0;
    const T* xs = grid_.view().row(0);
    const T* ys = grid_.view().row(1);
    const Index count = pixels();
    for (Index c = 0; c < image_.channels; ++c, row += count, view += count) {
#pragma omp simd
      for (Index p = 0; p < count; ++p) {
        const T x = clamp_coordinate(xs[p], width);
        const T y = clamp_coordinate(ys[p], height);
        const int col = floor_index(x, width);
        const int line = floor_index(y, height);
        const int at = line * width + col;
        const T upper = row[at] + (x - T(col)) * (row[at + right] - row[at]);
        const T lower =
            row[at + below] + (x - T(col)) * (row[at + below + right] - row[at + below]);
        view[p] = upper + (y - T(line)) * (lower - upper);
      }
    }
  }

 private:
  Index pixels() const { return image_.height * image_.width; }

  // Converts a centred coordinate to one from the first pixel, clamped to the image. NaN gives 0.
  static T clamp_coordinate(T from_centre, int side) {
    const T coordinate = from_centre + T(side - 1) / 2;
    const T above_zero = coordinate > 0 ? coordinate : 0;
    return above_zero < T(side - 1) ? above_zero : T(side - 1);
  }

  // Returns the lower of the two pixel indices around `coordinate`.
  static int floor_index(T coordinate, int side) {
    const int last = side > 1 ? side - 2 : 0;
    return int(coordinate) < last ? int(coordinate) : last;
  }

  ImageShape image_;
  Buffer<T> identity_grid_, grid_;
};

}  // namespace detail

/// A data augmentation pipeline. All warps are composed, so that the image is resampled only once.
/// Changes and noises are then applied in order.
template <Distortion... D>
struct Distortions : detail::Parts<D...> {
  using detail::Parts<D...>::Parts;
  static constexpr bool warps = (Warp<D> || ...);
  static std::string name() { return Distortions::name_as("Distortions"); }

  /// Writes an augmented view of row `row` of `batch` to `view`. `extremes` has shape (2, cols):
  /// the column minima, then maxima. `shared` is the same for both views of a pair.
  template <Real T>
  void apply(ConstBlock<T> batch, Index row, ConstBlock<T> extremes, Random random, Random shared,
             detail::AugmentationBuffer<T>& augmentation_buffer, T* view) const {
    if constexpr (warps) {
      const auto grid = augmentation_buffer.reset_grid();
      this->for_each([&]<class Each>(Index number, const Each& each) {
        constexpr bool is_shared = requires { requires Each::is_shared_by_pair; };
        if constexpr (Warp<Each>) each.warp(grid, (is_shared ? shared : random).fork(number));
      });
      augmentation_buffer.resample(batch.row(row), view);
    } else {
      std::copy_n(batch.row(row), batch.cols, view);
    }
    this->for_each([&]<class Each>(Index number, const Each& each) {
      if constexpr (Change<Each>)
        each.change(augmentation_buffer.by_channel(view), batch, random.fork(number));
      if constexpr (Noise<Each>) {
        for_cells<T>({0, 1}, {0, batch.cols}, [=, noise = random.fork(number)](Cells<T> at) {
          at.store(view, each.corrupt(at.load(view), draw_at(at, noise, 0),
                                      at.load(extremes.row(0)), at.load(extremes.row(1))));
        });
      }
    });
  }
};

template <class... D>
Distortions(D...) -> Distortions<D...>;

}  // namespace layerwise::inline LAYERWISE_ABI
