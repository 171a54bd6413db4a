#pragma once

#include <array>
#include <vector>

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/network/convolution/window.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

template <std::size_t Rows, std::size_t Cols>
struct SmallMatrix {
  static constexpr std::size_t rows = Rows, cols = Cols;
  std::array<double, Rows * Cols> cells;

  constexpr double operator[](std::size_t r, std::size_t c) const { return cells[r * Cols + c]; }

  constexpr SmallMatrix<Cols, Rows> transpose() const {
    SmallMatrix<Cols, Rows> result{};
    for (std::size_t i = 0; i < cells.size(); ++i)
      result.cells[i % Cols * Rows + i / Cols] = cells[i];
    return result;
  }
};

// Computes Y = M X M' per channel. `from` and `to` point to the channels of each element of X and
// Y.
template <SmallMatrix M, bool Adds, Real T>
[[gnu::flatten, gnu::noinline]] void transform_tile(const T* const* from, T* const* to,
                                                    Index channels) {
  using V = Pack<T>;
  const auto mix = [](std::size_t r, auto value) {
    V sum(T(-0.0));  // the compiler elides an addition of -0.0
#pragma GCC unroll 6
    for (std::size_t k = 0; k < M.cols; ++k) {
      if (M[r, k] != 0) sum += value(k) * T(M[r, k]);
    }
    return sum;
  };
  for (Index c = 0; c < channels; c += V::size) {
    std::array<std::array<V, M.cols>, M.rows> half;
    for (std::size_t x = 0; x < M.cols; ++x) {
      std::array<V, M.cols> column;
#pragma GCC unroll 6
      for (std::size_t y = 0; y < M.cols; ++y)
        column[y] = V::load_unaligned(from[y * M.cols + x] + c);
#pragma GCC unroll 6
      for (std::size_t y = 0; y < M.rows; ++y)
        half[y][x] = mix(y, [&](auto k) { return column[k]; });
    }
    for (std::size_t y = 0; y < M.rows; ++y) {
      const auto line = half[y];
#pragma GCC unroll 6
      for (std::size_t x = 0; x < M.rows; ++x) {
        T* cell = to[y * M.rows + x] + c;
        const V value = mix(x, [&](auto k) { return line[k]; });
        (Adds ? value + V::load_unaligned(cell) : value).store_unaligned(cell);
      }
    }
  }
}

// Winograd convolution F(4x4, 3x3) (Lavin and Gray 2016). A 4 x 4 output tile takes 36
// multiplications instead of 144: the filter and the 6 x 6 inputs are evaluated as polynomials at
// 0, 1, -1, 2, -2 and infinity, multiplied, and interpolated. Each of the 36 points is one matrix
// product over the channels.
template <Real T>
class WinogradConvolution {
 public:
  explicit WinogradConvolution(const Window& window) : window_(window) {}

  static bool suits(const Window& w, Index channels) {
    const bool whole_packs = w.in.channels % 16 == 0 && channels % 16 == 0;
    return w.height == 3 && w.width == 3 && w.stride == 1 && whole_packs &&
           w.positions() >= 6 * tiles_of(w);
  }

  void forward(const Pass<T>& pass) {
    for_each_tile_chunk(pass, [&](Range tiles) {
      for (Index p = 0; p < points; ++p)
        multiply(at_point(outputs_, p), at_point(inputs_, p), filters_at(filters_, p));
      for (Index t = tiles.begin; t < tiles.end; ++t) {
        transform_tile<to_outputs, false>(cells_of(outputs_, t - tiles.begin).data(),
                                          output_pixels(pass.out, t, discarded_).data(), channels_);
      }
    });
  }

  void backward(const Pass<T>& pass) {
    if (pass.wants_in_gradient) fill(pass.in_gradient, 0);
    gradients_.resize(points * window_.in.channels, pass.arrays[0].cols);
    for_each_tile_chunk(pass, [&](Range tiles) {
      for (Index t = tiles.begin; t < tiles.end; ++t) {
        transform_tile<to_outputs.transpose(), false>(
            output_pixels(pass.out_gradient, t, zeros_).data(),
            cells_of(outputs_, t - tiles.begin).data(), channels_);
      }
      for (Index p = 0; p < points; ++p) {
        const auto in = at_point(inputs_, p);
        const auto out = at_point(outputs_, p);
        multiply(filters_at(gradients_, p), transposed(in), out,
                 {.keep = tiles.begin > 0 ? 1.0 : 0.0});
        if (pass.wants_in_gradient) multiply(in, out, transposed(filters_at(filters_, p)));
      }
      for (Index t = tiles.begin; t < tiles.end && pass.wants_in_gradient; ++t) {
        transform_tile<of_inputs.transpose(), true>(
            cells_of(inputs_, t - tiles.begin).data(),
            input_pixels(pass.in_gradient, t, discarded_).data(), window_.in.channels);
      }
    });
    for (Index c = 0; c < window_.in.channels && pass.in.rows > 0; ++c) {
      transform_tile<of_filters.transpose(), true>(rows_of<points>(gradients_.view(), c).data(),
                                                   rows_of<9>(pass.gradients[0], c).data(),
                                                   channels_);
    }
  }

 private:
  static constexpr Index points = 36;
  // clang-format off
  static constexpr SmallMatrix<6, 6> of_inputs{{4,  0, -5,  0, 1, 0,
                                                0, -4, -4,  1, 1, 0,
                                                0,  4, -4, -1, 1, 0,
                                                0, -2, -1,  2, 1, 0,
                                                0,  2, -1, -2, 1, 0,
                                                0,  4,  0, -5, 0, 1}};
  static constexpr SmallMatrix<6, 3> of_filters{{ 1 / 4.0,   0,         0,
                                                 -1 / 6.0,  -1 / 6.0,  -1 / 6.0,
                                                 -1 / 6.0,   1 / 6.0,  -1 / 6.0,
                                                  1 / 24.0,  1 / 12.0,  1 / 6.0,
                                                  1 / 24.0, -1 / 12.0,  1 / 6.0,
                                                  0,         0,         1}};
  static constexpr SmallMatrix<4, 6> to_outputs{{1, 1,  1, 1,  1, 0,
                                                 0, 1, -1, 2, -2, 0,
                                                 0, 1,  1, 4,  4, 0,
                                                 0, 1, -1, 8, -8, 1}};
  // clang-format on

  static Index tiles_of(const Window& w) {
    return divide_up(w.lines(), 4) * divide_up(w.across(), 4);
  }

  // Calls `visit` on chunks of tiles, after transforming their inputs.
  void for_each_tile_chunk(const Pass<T>& pass, FunctionRef<void(Range)> visit) {
    if (std::exchange(version_, pass.version) != pass.version) transform_filters(pass.arrays[0]);
    const Index all = pass.in.rows * tiles_of(window_);
    for_each_chunk({0, all}, even_chunk_size(std::max<Index>(all, 1), 64), [&](Range tiles) {
      inputs_.resize(tiles.size(), points * window_.in.channels);
      outputs_.resize(tiles.size(), points * channels_);
      for (Index t = tiles.begin; t < tiles.end; ++t) {
        transform_tile<of_inputs, false>(input_pixels(pass.in, t, zeros_).data(),
                                         cells_of(inputs_, t - tiles.begin).data(),
                                         window_.in.channels);
      }
      visit(tiles);
    });
  }

  void transform_filters(Block<const T> weights) {
    channels_ = weights.cols;
    discarded_.assign(std::max(channels_, window_.in.channels), 0);
    zeros_ = discarded_;
    filters_.resize(points * window_.in.channels, channels_);
    for (Index c = 0; c < window_.in.channels; ++c) {
      transform_tile<of_filters, false>(rows_of<9>(weights, c).data(),
                                        rows_of<points>(filters_.view(), c).data(), channels_);
    }
  }

  static Block<T> at_point(Buffer<T>& tiles, Index p) {
    const Index width = tiles.cols() / points;
    return tiles.view().col_range({p * width, (p + 1) * width});
  }

  Block<T> filters_at(Buffer<T>& filters, Index p) const {
    return filters.view().row_range({p * window_.in.channels, (p + 1) * window_.in.channels});
  }

  static std::array<T*, points> cells_of(Buffer<T>& tiles, Index t) {
    std::array<T*, points> cells;
    for (Index p = 0; p < points; ++p) cells[p] = at_point(tiles, p).row(t);
    return cells;
  }

  // Returns the rows of `filters` for input channel `c`.
  template <Index Count, class Number>
  std::array<Number*, Count> rows_of(Block<Number> filters, Index c) const {
    std::array<Number*, Count> rows;
    for (Index p = 0; p < Count; ++p) rows[p] = filters.row(p * window_.in.channels + c);
    return rows;
  }

  template <class Number>
  auto input_pixels(Block<Number> images, Index t, std::vector<T>& outside) const {
    return pixels<6>(images, window_.in, window_.margin_left, t, outside.data());
  }

  template <class Number>
  auto output_pixels(Block<Number> images, Index t, std::vector<T>& outside) const {
    return pixels<4>(images, {channels_, window_.lines(), window_.across()}, 0, t, outside.data());
  }

  template <Index Side, class Number>
  std::array<Number*, Side * Side> pixels(Block<Number> images, ImageShape shape, Index margin,
                                          Index t, T* outside) const {
    const Index across = divide_up(window_.across(), 4);
    const Index position = t % tiles_of(window_);
    Number* image = images.row(t / tiles_of(window_));
    std::array<Number*, Side * Side> cells;
    for (Index i = 0, y = position / across * 4 - margin; i < Side; ++i, ++y) {
      for (Index j = 0, x = position % across * 4 - margin; j < Side; ++j, ++x) {
        const bool inside = y >= 0 && y < shape.height && x >= 0 && x < shape.width;
        cells[i * Side + j] = inside ? image + (y * shape.width + x) * shape.channels : outside;
      }
    }
    return cells;
  }

  Window window_;
  Index channels_ = 0;  // of the output
  Index version_ = -1;
  Buffer<T> filters_, gradients_;     // per point, one row per input channel
  Buffer<T> inputs_, outputs_;        // one row per tile, ordered by point and then channel
  std::vector<T> zeros_, discarded_;  // source and sink for out-of-bounds pixels
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
