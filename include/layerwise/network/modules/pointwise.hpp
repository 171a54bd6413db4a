#pragma once

#include "layerwise/model/any_activation.hpp"
#include "layerwise/network/channel_order.hpp"
#include "layerwise/network/module.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The module that wraps an activation function in a Network.
template <Real T>
struct Activate {
  AnyActivation<T> activation;

  static std::string name() { return "Activate"; }
  static void plan(ModulePlan& plan) { plan.is_cellwise = true; }
  void forward(Pass<T>& pass) const { activation.forward(pass.in, pass.out); }

  void backward(Pass<T>& pass) const {
    activation.backward(pass.in, pass.out_gradient, pass.in_gradient);
  }
};

}  // namespace detail

/// Inverted dropout (Srivastava et al. 2014): in training, zeroes each value with probability
/// `level`, and scales the others by 1 / (1 - level).
struct Dropout {
  double level = 0.25;

  static std::string name() { return "Dropout"; }
  void describe(Fields& fields) { fields.option("level", level, at_least(0).below(1)); }

  static void plan(ModulePlan& plan) {
    plan.backward_reads_input = false;
    plan.is_cellwise = true;
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    drop(pass, pass.in, pass.out);
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    drop(pass, pass.out_gradient, pass.in_gradient);
  }

 private:
  template <Real T>
  void drop(const Pass<T>& pass, Block<const T> from, Block<T> to) const {
    if (!pass.training) {
      if (from.data != to.data) detail::copy(from, to);
      return;
    }
    const Pack<T> share(static_cast<T>(level));
    const Pack<T> gain(static_cast<T>(1 / (1 - level)));
    const Index first = pass.first_column;
    for (Index r = 0; r < to.rows; ++r) {
      for_cells<T>({r, r + 1}, {0, to.cols}, [=, noise = pass.noise(r)](Cells<T> at) {
        const auto dropped = noise.template uniform<Pack<T>>(first + at.col) < share;
        at.store(to, math::select(dropped, Pack<T>(0), at(from) * gain));
      });
    }
  }
};

/// Flattens an image in CHW order, as PyTorch's nn.Flatten does. A Dense does not need it.
struct Flatten {
  static std::string name() { return "Flatten"; }

  static void plan(ModulePlan& plan) {
    plan.out = {plan.in.size(), 1, 1};
    plan.backward_reads_input = false;
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    detail::to_channels_first(pass.in, pass.plan.in, pass.out);
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    detail::to_channels_last(pass.out_gradient, pass.plan.in, pass.in_gradient);
  }
};

/// Reinterprets its input with the shape `image`, as after a Dense in a decoder.
struct Reshape {
  ImageShape image{};

  static std::string name() { return "Reshape"; }
  void describe(Fields& fields) { image.describe(fields); }

  void plan(ModulePlan& plan) const {
    image.check_columns(plan.in.size());
    plan.out = image;
    plan.backward_reads_input = false;
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    detail::copy(pass.in, pass.out);
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    detail::copy(pass.out_gradient, pass.in_gradient);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
