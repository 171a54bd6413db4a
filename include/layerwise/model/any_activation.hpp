#pragma once

#include <functional>

#include "layerwise/kernels/parallel/elementwise.hpp"
#include "layerwise/policies/activations.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// A type-erased activation function, applied to whole blocks.
template <Real T>
struct AnyActivation {
  AnyActivation() = default;

  template <Activation A>
  explicit AnyActivation(A f)
      : forward([f](Block<const T> in, Block<T> out) {
          for_cells(out, [=](Cells<T> at) { at.store(out, f.value(at(in))); });
        }),
        backward([f](Block<const T> in, Block<const T> from, Block<T> to) {
          for_cells(
              to, [=](Cells<T> at) { at.store(to, at(from) * f.slope(at(in), f.value(at(in)))); });
        }) {}

  std::function<void(Block<const T> in, Block<T> out)> forward;
  std::function<void(Block<const T> in, Block<const T> out_gradient, Block<T> in_gradient)>
      backward;
};

template <class X>
struct MeanOf {};
template <Activation A>
struct MeanOf<A> {
  using type = A;
};
template <class X>
  requires(!Activation<X> && Activation<typename X::Mean>)
struct MeanOf<X> {
  using type = X::Mean;
};

// Returns `policy` if it is an activation, or else the mean function of an RBM unit type.
template <class X>
MeanOf<X>::type mean_of([[maybe_unused]] const X& policy) {
  if constexpr (Activation<X>) {
    return policy;
  } else {
    return {};
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
