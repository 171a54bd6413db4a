#pragma once

#include "layerwise/kernels/linalg/product.hpp"
#include "layerwise/network/convolution/window.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Convolution by im2col and GEMM, on cache-sized chunks of windows. The weights are the pass's
// first array.
template <Real T>
class UnfoldedConvolution {
 public:
  explicit UnfoldedConvolution(const Window& window) : window_(window) {}

  void forward(const Pass<T>& pass) {
    const auto out = by_pixel(pass.out, pass.arrays[0].cols);
    for_each_chunk({0, out.rows}, chunk_size(), [&](Range positions) {
      multiply(out.row_range(positions), im2col(pass.in, positions), pass.arrays[0]);
    });
  }

  void backward(const Pass<T>& pass) {
    const auto all = by_pixel(pass.out_gradient, pass.arrays[0].cols);
    if (pass.wants_in_gradient && !window_.is_one_pixel()) fill(pass.in_gradient, 0);
    for_each_chunk({0, all.rows}, chunk_size(), [&](Range positions) {
      const auto from = all.row_range(positions);
      multiply(pass.gradients[0], transposed(im2col(pass.in, positions)), from, {.keep = 1});
      if (!pass.wants_in_gradient) return;
      const auto to = window_.is_one_pixel()
                          ? by_pixel(pass.in_gradient, window_.size()).row_range(positions)
                          : windows_.view();
      multiply(to, from, transposed(pass.arrays[0]));
      if (!window_.is_one_pixel()) add_col2im(positions, pass.in_gradient.data);
    });
  }

 private:
  Index chunk_size() const { return std::clamp<Index>(65'536 / window_.size(), 256, 1024); }

  Block<const T> im2col(Block<const T> images, Range positions) {
    if (window_.is_one_pixel()) return by_pixel(images, window_.size()).row_range(positions);
    windows_.resize(positions.size(), window_.size());
    for_each_run<true>(positions, [from = images.data](Index offset, T* run, Index length) {
      for_cells<T>({0, 1}, {0, length}, [=](auto at) { at.store(run, at.load(from + offset)); });
    });
    return windows_.view();
  }

  void add_col2im(Range positions, T* images) {
    for_each_run<false>(positions, [=](Index offset, const T* run, Index length) {
      for_cells<T>({0, 1}, {0, length}, [=](Cells<T> at) {
        at.store(images + offset, at.load(images + offset) + at.load(run));
      });
    });
  }

  // Calls visit(image offset, pointer into the im2col buffer, length) on the in-bounds part of each
  // line of each window.
  template <bool ClearsMargins, class Visit>
  [[gnu::flatten]] void for_each_run(Range positions, Visit visit) {
    const Window w = window_;
    const Index lines = w.lines();
    const Index across = w.across();
    const Index channels = w.in.channels;
    const auto windows = windows_.view();
    Index image = positions.begin / w.positions();
    Index y = positions.begin % w.positions() / across;
    Index x = positions.begin % across;
    for (Index r = 0; r < positions.size(); ++r) {
      const Index top = y * w.stride - w.margin_above;
      const Index left = x * w.stride - w.margin_left;
      const Range down{std::max<Index>(-top, 0), std::min(w.height, w.in.height - top)};
      const Range along{std::max<Index>(-left, 0), std::min(w.width, w.in.width - left)};
      if (ClearsMargins && (down.size() < w.height || along.size() < w.width)) {
        std::fill_n(windows.row(r), windows.cols, T{0});
      }
      for (Index k = down.begin; k < down.end && along.size() > 0; ++k) {
        visit(((image * w.in.height + top + k) * w.in.width + left + along.begin) * channels,
              &windows(r, (k * w.width + along.begin) * channels), along.size() * channels);
      }
      if (++x < across) continue;
      x = 0;
      if (++y < lines) continue;
      y = 0;
      ++image;
    }
  }

  Window window_;
  Buffer<T> windows_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
