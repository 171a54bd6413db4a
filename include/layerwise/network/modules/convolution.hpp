#pragma once

#include <optional>

#include "layerwise/network/convolution/unfolded.hpp"
#include "layerwise/network/convolution/winograd.hpp"
#include "layerwise/network/modules/dense.hpp"

#ifdef LAYERWISE_ONEDNN
#include "layerwise/network/convolution/onednn.hpp"
#endif

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

template <Real T>
void with_convolution(const Window& window, Pass<T>& pass, const auto& job) {
  if (!pass.bfloat16 && WinogradConvolution<T>::suits(window, pass.arrays[0].cols)) {
    return job(pass.template keep<WinogradConvolution<T>>(window));
  }
#ifdef LAYERWISE_ONEDNN
  if constexpr (std::same_as<T, float>) {
    if (OnednnConvolution::suits(window, pass)) {
      return job(pass.template keep<OnednnConvolution>(window));
    }
  }
#endif
  job(pass.template keep<UnfoldedConvolution<T>>(window));
}

}  // namespace detail

/// A 2-D convolution with `channels` filters. The weights have one column per filter, in (height,
/// width, input channel) order.
struct Convolution {
  Index channels = 32;
  Index size = 3;
  Index stride = 1;
  std::optional<Index> padding{};  // zeros on each side; by default size / 2
  bool bias = true;

  static std::string name() { return "Convolution"; }

  void describe(Fields& fields) {
    fields.option("channels", channels, any_width);
    fields.option("size", size, any_width);
    fields.option("stride", stride, any_width);
    fields.option("padding", padding, at_least(0).at_most(max_width));
    fields.option("bias", bias);
  }

  void plan(ModulePlan& plan) const {
    const auto w = window(plan);
    const double numbers = double(w.height) * double(w.width) * double(w.in.channels);
    if (numbers > double(max_width)) {
      throw InvalidInput("its window holds ", numbers, " numbers; allowed: at most ", max_width);
    }
    plan.out = {channels, w.lines(), w.across()};
    plan.work = numbers * double(w.positions()) * double(channels);
    plan.add_weights("weights", w.size(), channels);
    if (bias) plan.add_vector("bias", channels);
  }

  template <Real T>
  void forward(Pass<T>& pass) const {
    detail::with_convolution(window(pass.plan), pass,
                             [&](auto& backend) { backend.forward(pass); });
    detail::add_bias(pass);
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    detail::with_convolution(window(pass.plan), pass,
                             [&](auto& backend) { backend.backward(pass); });
    detail::add_bias_gradient(pass);
  }

 private:
  detail::Window window(const ModulePlan& plan) const {
    return detail::Window::on(plan, size, stride, padding.value_or(size / 2));
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
