#pragma once

#include "layerwise/backend/cpu/gemm_dispatcher.hpp"
#include "layerwise/network/module.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The bias of a Dense or a Convolution is its second array, if it has one.

template <Real T>
void add_bias(Block<T> out, ConstBlock<T> bias) {
  for_cells(out, [=](Cells<T> at) { at.store(out, at(out) + at.column(bias)); });
}

template <Real T>
void add_bias(const Pass<T>& pass) {
  if (pass.arrays.size() > 1) add_bias(by_pixel(pass.out, pass.plan.out.channels), pass.arrays[1]);
}

template <Real T>
void add_bias_gradient(const Pass<T>& pass) {
  if (pass.arrays.size() == 1) return;
  const auto from = by_pixel(pass.out_gradient, pass.plan.out.channels);
  for_cells<T>({0, from.rows}, {0, from.cols}, [=, sums = pass.gradients[1]](Cells<T> at) {
    at.store(sums.data, at.column(sums) + at(from));
  });
}

}  // namespace detail

/// A fully connected layer on the flattened input.
struct Dense {
  Index units = 256;
  bool bias = true;

  static std::string name() { return "Dense"; }

  void describe(Fields& fields) {
    fields.option("units", units, any_width);
    fields.option("bias", bias);
  }

  void plan(ModulePlan& plan) const {
    plan.out = {units, 1, 1};
    plan.work = double(plan.in.size()) * double(units);
    plan.add_weights("weights", plan.in.size(), units);
    if (bias) plan.add_vector("bias", units);
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    pass.template keep<detail::GemmDispatcher<T>>().unrounded(pass.out, pass.in, pass.arrays[0]);
    detail::add_bias(pass);
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    auto& gemm_dispatcher = pass.template keep<detail::GemmDispatcher<T>>();
    gemm_dispatcher.unrounded(pass.gradients[0], transposed(pass.in), pass.out_gradient,
                              {.keep = 1});
    detail::add_bias_gradient(pass);
    if (!pass.wants_in_gradient) return;
    gemm_dispatcher.unrounded(pass.in_gradient, pass.out_gradient, transposed(pass.arrays[0]));
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
