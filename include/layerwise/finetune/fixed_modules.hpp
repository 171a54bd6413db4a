#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/network/channel_order.hpp"
#include "layerwise/network/module.hpp"

// Parameter-free modules that reproduce a stack's transformations between its trainable layers.

namespace layerwise::inline LAYERWISE_ABI::detail {

// out = clamp(in * gain + shift), with a gain and a shift for each column.
template <Real T>
class Rescale {
  using V = Pack<T>;

 public:
  explicit Rescale(Index cols) : gain_(1, cols, 1), shift_(1, cols, 0) {}

  // Composes `map`, without its clamping, after this transformation.
  Rescale& then(const ColumnMap<T>& map) {
    for (Index c = 0; c < gain_.cols(); ++c) {
      gain_(0, c) *= map.scale(c);
      shift_(0, c) = static_cast<T>(map.at(c, shift_(0, c)));
    }
    return *this;
  }

  Rescale& then_inverse(const ColumnMap<T>& map) {
    for (Index c = 0; c < gain_.cols(); ++c) {
      const T factor = map.scale(c) == 0 ? 0 : 1 / map.scale(c);
      gain_(0, c) *= factor;
      shift_(0, c) = shift_(0, c) * factor + map.offset(c);
    }
    return *this;
  }

  Rescale& then_clamp(T limit, Domain domain) {
    low_ = domain == Domain::real ? -limit : 0;
    high_ = domain == Domain::unit_interval ? std::min<T>(limit, 1) : limit;
    return *this;
  }

  bool changes_nothing() const {
    for (Index c = 0; c < gain_.cols(); ++c) {
      if (gain_(0, c) != 1 || shift_(0, c) != 0) return false;
    }
    return std::isinf(low_) && std::isinf(high_);
  }

  static std::string name() { return "Rescale"; }
  static void plan(ModulePlan& plan) { plan.is_cellwise = true; }

  void forward(Pass<T>& pass) const {
    for_cells(pass.out, [map = on(pass), out = pass.out](Cells<T> at) {
      at.store(out, math::clamp(map.unclamped(at), map.low, map.high));
    });
  }

  void backward(Pass<T>& pass) const {
    for_cells(pass.in_gradient,
              [map = on(pass), from = pass.out_gradient, to = pass.in_gradient](Cells<T> at) {
                const V value = map.unclamped(at);
                at.store(to, math::select(math::clamp(value, map.low, map.high) == value,
                                          at(from) * at.load(map.gain), V(0)));
              });
  }

 private:
  struct View {
    V low, high;
    Block<const T> in;
    const T* gain;
    const T* shift;

    V unclamped(Cells<T> at) const { return at(in) * at.load(gain) + at.load(shift); }
  };

  View on(const Pass<T>& pass) const {
    return {V(low_), V(high_), pass.in, gain_.view().data + pass.first_column,
            shift_.view().data + pass.first_column};
  }

  Buffer<T> gain_, shift_;
  T low_ = -T(HUGE_VAL);
  T high_ = T(HUGE_VAL);
};

// Divides each row by its norm.
template <Real T>
struct UnitNorm {
  RowNorm norm;

  static std::string name() { return "UnitNorm"; }
  static void plan(ModulePlan& /*plan*/) {}
  void forward(Pass<T>& pass) const { normalize_rows(pass.in, norm, pass.out); }

  // With y = x / n, the gradient is (g - (g . y) dn/dx) / n.
  void backward(Pass<T>& pass) const {
    const Index cols = pass.in.cols;
    normalize_rows(pass.in, norm, pass.in_gradient);
    for (Index r = 0; r < pass.in.rows; ++r) {
      const T* from = pass.out_gradient.row(r);
      T* unit = pass.in_gradient.row(r);
      const T peak = row_peak(unit, cols);
      const T factor = peak / row_peak(pass.in.row(r), cols);
      const T along = row_sum<T>(cols, [=](Cells<T> at) { return at.load(from) * at.load(unit); });
      const bool is_zero = peak <= std::numeric_limits<T>::min();
      for (Index c = 0; c < cols; ++c) {
        unit[c] = is_zero ? 0 : (from[c] - along * slope_of_norm(unit[c], peak)) * factor;
      }
    }
  }

 private:
  T slope_of_norm(T unit, T peak) const {
    if (norm == RowNorm::l2) return unit;
    const bool counts = norm == RowNorm::l1 ? unit != 0 : std::abs(unit) == peak;
    return counts ? std::copysign(T{1}, unit) : 0;
  }
};

// Converts images to the channels-last layout if `last`, or else to channels-first.
template <Real T>
struct ChannelOrder {
  ImageShape image;
  bool last;

  static std::string name() { return "ChannelOrder"; }
  static void plan(ModulePlan& plan) { plan.backward_reads_input = false; }
  void forward(Pass<T>& pass) const { reorder(last, pass.in, pass.out); }
  void backward(Pass<T>& pass) const { reorder(!last, pass.out_gradient, pass.in_gradient); }

 private:
  void reorder(bool to_last, Block<const T> from, Block<T> to) const {
    to_last ? to_channels_last(from, image, to) : to_channels_first(from, image, to);
  }
};

// Outputs `prefix_width` zeros, which a skip connection fills, followed by its input times
// `weight`. A weight of 0 drops the input.
template <Real T>
struct Concatenate {
  Index prefix_width;
  T weight;

  static std::string name() { return "Splice"; }

  void plan(ModulePlan& plan) const {
    plan.out = {prefix_width + (weight == 0 ? 0 : plan.in.size()), 1, 1};
    plan.backward_reads_input = false;
  }

  void forward(Pass<T>& pass) const {
    fill(pass.out.col_range({0, prefix_width}), 0);
    copy_scaled(pass.in, pass.out.col_range({prefix_width, pass.out.cols}));
  }

  void backward(Pass<T>& pass) const {
    if (weight == 0) return fill(pass.in_gradient, 0);
    copy_scaled(pass.out_gradient.col_range({prefix_width, pass.out_gradient.cols}),
                pass.in_gradient);
  }

 private:
  void copy_scaled(Block<const T> from, Block<T> to) const {
    for_cells(to, [=, factor = weight](Cells<T> at) { at.store(to, at(from) * factor); });
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
