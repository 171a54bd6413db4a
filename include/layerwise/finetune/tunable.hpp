#pragma once

#include <type_traits>

#include "layerwise/finetune/pretrained.hpp"
#include "layerwise/model/layer_descriptor.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Whether a model back-propagates through the layers' decoders as well as their encoders.
enum class Through { encoders, decoders };

template <class L, Through Path>
concept DifferentiableThrough =
    Differentiable<L> && (Path == Through::encoders || Wired<L> || IsAffine<L>);

// A Stack, possibly Marked, whose layer types are known at compile time.
template <class S>
concept StackOfLayers = requires(S& stack) { stack.template layer<S::size - 1>(); };

template <class S, Through Path = Through::encoders, Index I = 0>
constexpr Index lowest_tunable() {
  if constexpr (!StackOfLayers<S>) {
    return 0;
  } else if constexpr (I == S::size) {
    return I;
  } else {
    return Tunable<LayerAt<S, I>> && DifferentiableThrough<LayerAt<S, I>, Path>
               ? I
               : lowest_tunable<S, Path, I + 1>();
  }
}

// The type of the first non-differentiable layer at or after `From`, or void.
template <class S, Index From, Through Path>
constexpr auto first_non_differentiable() {
  if constexpr (From < 0 || From >= S::size) {
    return std::type_identity<void>{};
  } else if constexpr (DifferentiableThrough<LayerAt<S, From>, Path>) {
    return first_non_differentiable<S, From + 1, Path>();
  } else {
    return std::type_identity<LayerAt<S, From>>{};
  }
}

template <class S, Index Fixed, Through Path>
using FirstNonDifferentiable = decltype(first_non_differentiable<S, Fixed, Path>())::type;

template <class S, Index Fixed, Through Path = Through::encoders>
concept TunableFrom =
    0 <= Fixed && ((StackOfLayers<S> && Fixed <= S::size &&
                    std::is_void_v<FirstNonDifferentiable<S, Fixed, Path>>) ||
                   (!StackOfLayers<S> && HoldsSequence<S> && Path == Through::encoders));

// Instantiating this reports the non-differentiable layer `L`, as a static_assert.
template <class L>
struct MustBeDifferentiable {
  static_assert(std::is_void_v<L>,
                "cannot tune through this layer: it has no gradient. Remove it, or keep it and all "
                "below it fixed, by giving their count as the third template argument");
};

// Base of a model whose stack cannot be fine-tuned. It only reports the reason.
template <class S, Index Fixed, Through Path = Through::encoders>
struct Untunable : InvalidModelStub {
  static_assert(StackOfLayers<S>,
                "cannot tune this type. Only a supervised model takes an AnyStack or a Recipe; "
                "otherwise it must be a Stack. Put a single layer into one");
};

template <StackOfLayers S, Index Fixed, Through Path>
struct Untunable<S, Fixed, Path> : InvalidModelStub,
                                   MustBeDifferentiable<FirstNonDifferentiable<S, Fixed, Path>> {
  static_assert(0 <= Fixed && Fixed <= S::size, "more layers are fixed than the stack has");
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
