#pragma once

#include <optional>

#include "layerwise/network/convolution/window.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The pixel offsets of one pooling window, from the start of the first image.
struct Pool {
  Index corner;
  Index height, width;
  Index line, channels;

  void for_each_pixel(auto visit) const {
    for (Index y = 0; y < height; ++y) {
      for (Index x = 0; x < width; ++x) visit(corner + y * line + x * channels);
    }
  }
};

// Calls visit(cells, pool) on each SIMD pack of channels of each output pixel.
template <Real T, class Visit>
[[gnu::flatten]] void for_each_pool(const Window window, Index images, Visit visit) {
  const Index lines = window.lines();
  const Index across = window.across();
  const Index channels = window.in.channels;
  const Index line = window.in.width * channels;
  const auto sweep = [=](auto height, auto width) {
    Index position = 0;
    for (Index image = 0; image < images; ++image) {
      for (Index y = 0; y < lines; ++y) {
        const Index start = (image * window.in.height + y * window.stride) * line;
        for (Index x = 0; x < across; ++x, ++position) {
          const Pool pool{start + x * window.stride * channels, height, width, line, channels};
          for_cells<T>({position, position + 1}, {0, channels},
                       [=](Cells<T> at) { visit(at, pool); });
        }
      }
    }
  };
  constexpr std::integral_constant<Index, 2> two;  // the usual size, unrolled
  window.height == 2 && window.width == 2 ? sweep(two, two) : sweep(window.height, window.width);
}

// Writes `share` times the sum over each window to `pooled`.
template <Real T>
void sum_pools(const Window& window, Block<const T> images, Block<T> pooled, T share) {
  const auto to = by_pixel(pooled, window.in.channels);
  for_each_pool<T>(window, images.rows, [=](Cells<T> at, Pool pool) {
    Pack<T> sum(0);
    pool.for_each_pixel([&](Index offset) { sum += at.load(images.data + offset); });
    at.store(to, sum * share);
  });
}

// The transpose of `sum_pools`.
template <Real T>
void spread_pools(const Window& window, Block<const T> pooled, Block<T> images, T share) {
  const auto from = by_pixel(pooled, window.in.channels);
  fill(images, 0);
  for_each_pool<T>(window, images.rows, [=](Cells<T> at, Pool pool) {
    pool.for_each_pixel([&](Index offset) {
      at.store(images.data + offset, at.load(images.data + offset) + at(from) * share);
    });
  });
}

inline Window pool_window(const ModulePlan& plan, std::optional<Index> size,
                          std::optional<Index> stride) {
  if (!size) return {plan.in, plan.in.height, plan.in.width};
  return Window::on(plan, *size, stride.value_or(*size), 0);
}

inline void describe_pool(Fields& fields, std::optional<Index>& size,
                          std::optional<Index>& stride) {
  fields.option("size", size, any_width);
  fields.option("stride", stride, any_width);
}

inline void plan_pool(ModulePlan& plan, const Window& window) {
  plan.out = {plan.in.channels, window.lines(), window.across()};
  plan.backward_reads_input = false;
}

}  // namespace detail

/// Max pooling per channel. Pixels beyond the last complete window are ignored.
struct MaxPool {
  std::optional<Index> size = 2;  // unset for global pooling
  std::optional<Index> stride{};  // by default the size

  static std::string name() { return "MaxPool"; }
  void describe(Fields& fields) { detail::describe_pool(fields, size, stride); }

  void plan(ModulePlan& plan) const {
    const auto window = detail::pool_window(plan, size, stride);
    constexpr Index max_pixels = Index{1} << 24;  // the argmax is stored in a float
    if (window.height * window.width > max_pixels) {
      throw InvalidInput("its window is ", window.height, 'x', window.width, "; allowed: at most ",
                         max_pixels, " pixels");
    }
    detail::plan_pool(plan, window);
    plan.notes = plan.out.size();  // the argmax of each window
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    const auto window = detail::pool_window(pass.plan, size, stride);
    const auto out = by_pixel(pass.out, window.in.channels);
    const auto winners = by_pixel(pass.notes, window.in.channels);
    const T* in = pass.in.data;
    detail::for_each_pool<T>(window, pass.in.rows, [=](Cells<T> at, detail::Pool pool) {
      Pack<T> best = at.load(in + pool.corner);
      Pack<T> winner(0);
      Pack<T> number(0);
      pool.for_each_pixel([&](Index offset) {
        const Pack<T> value = at.load(in + offset);
        winner = math::select(best < value, number, winner);
        best = math::max(best, value);
        number += T{1};
      });
      at.store(out, best);
      if (winners.data != nullptr) at.store(winners, winner);
    });
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    const auto window = detail::pool_window(pass.plan, size, stride);
    const auto from = by_pixel(pass.out_gradient, window.in.channels);
    const auto winners = by_pixel(pass.notes, window.in.channels);
    const bool overlap = window.stride < std::max(window.height, window.width);
    if (overlap || window.positions() * window.size() < window.in.size())
      detail::fill(pass.in_gradient, 0);
    T* to = pass.in_gradient.data;
    detail::for_each_pool<T>(
        window, from.rows / window.positions(), [=](auto at, detail::Pool pool) {
          const Pack<T> winner = at(winners);
          const Pack<T> gradient = at(from);
          Pack<T> number(0);
          pool.for_each_pixel([&](Index offset) {
            const Pack<T> part = math::select(winner == number, gradient, Pack<T>(0));
            at.store(to + offset, overlap ? at.load(to + offset) + part : part);
            number += T{1};
          });
        });
  }
};

/// Average pooling, with the options of MaxPool.
struct AveragePool {
  std::optional<Index> size = 2;
  std::optional<Index> stride{};

  static std::string name() { return "AveragePool"; }
  void describe(Fields& fields) { detail::describe_pool(fields, size, stride); }

  void plan(ModulePlan& plan) const {
    detail::plan_pool(plan, detail::pool_window(plan, size, stride));
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    const auto window = detail::pool_window(pass.plan, size, stride);
    detail::sum_pools(window, pass.in, pass.out, 1 / T(window.height * window.width));
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    const auto window = detail::pool_window(pass.plan, size, stride);
    detail::spread_pools(window, pass.out_gradient, pass.in_gradient,
                         1 / T(window.height * window.width));
  }
};

/// Nearest-neighbour upsampling by `factor` on both axes.
struct Upsample {
  Index factor = 2;

  static std::string name() { return "Upsample"; }
  void describe(Fields& fields) { fields.option("factor", factor, any_width); }

  void plan(ModulePlan& plan) const {
    plan.out.height *= plan.is_signal() ? 1 : factor;
    plan.out.width *= factor;
    plan.backward_reads_input = false;
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    detail::spread_pools(window(pass.plan), pass.in, pass.out, T{1});
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    detail::sum_pools(window(pass.plan), pass.out_gradient, pass.in_gradient, T{1});
  }

 private:
  detail::Window window(const ModulePlan& plan) const {
    return {plan.out, plan.out.height / plan.in.height, factor, factor};
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
