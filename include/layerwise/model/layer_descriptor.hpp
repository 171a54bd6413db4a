#pragma once

#include <functional>
#include <string>
#include <vector>

#include "layerwise/model/column_offsets.hpp"
#include "layerwise/model/module_sink.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

enum class Composition { single, sequence, side_by_side };

// A type-erased tree of fitted layers, for back-propagation. It refers to the layers.
template <Real T>
struct LayerDescriptor {
  Index inputs = 0;
  Index outputs = 0;
  std::function<Rows<T>(const Rows<T>&)> apply{};
  const ColumnOffsets<T>* origin = nullptr;

  std::function<void(ModuleSink<T>&)> append_modules{};  // empty unless it is Differentiable
  bool trains = false;

  Composition composition = Composition::single;
  std::vector<LayerDescriptor> parts{};
  std::string name{};  // key prefix of a part's parameters
  double weight = 1;   // scale of a SideBySide branch
};

// A Stack, an AnyStack or a Recipe.
template <class L>
concept HoldsSequence = requires(const L& layers) { layers.memory_budget(); };

template <class L, Real T = L::value_type>
LayerDescriptor<T> make_descriptor(L& layer) {
  if constexpr (requires { layer.get_wrapped_descriptor(); }) return layer.get_wrapped_descriptor();
  LayerDescriptor<T> descriptor{.inputs = layer.inputs(),
                                .outputs = layer.outputs(),
                                .apply = [&layer](const Rows<T>& x) { return layer.apply(x); },
                                .trains = Tunable<L>};
  if constexpr (requires { layer.origin(); }) descriptor.origin = &layer.origin();
  if constexpr (Differentiable<L>) {
    descriptor.append_modules = [&layer](ModuleSink<T>& sink) { layer.append_modules(sink); };
  } else if constexpr (HoldsSequence<L>) {
    descriptor.composition = Composition::sequence;
    layer.for_each_layer([&](auto& part, Index at) {
      descriptor.parts.emplace_back(detail::make_descriptor(part)).name = text(at);
    });
  } else if constexpr (requires { layer.weight_of(0); }) {
    descriptor.composition = Composition::side_by_side;
    layer.for_each_used([&](auto& part, Index at) {
      descriptor.parts.emplace_back(detail::make_descriptor(part)).name = L::name_of(at);
      descriptor.parts.back().weight = layer.weight_of(at);
    });
  }
  return descriptor;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
