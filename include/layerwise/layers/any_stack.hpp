#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "layerwise/model/any_layer.hpp"
#include "layerwise/model/sequence.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A Stack whose layers are chosen at run time, with the same name and saved format as the
/// equivalent Stack. An empty one is the identity.
template <Real T>
class BasicAnyStack : public Sequence<BasicAnyStack<T>, T> {
 public:
  static constexpr bool may_keep_sparsity = true;
  static constexpr bool is_continuable() { return true; }
  static constexpr bool is_invertible() { return true; }
  static constexpr bool keeps_sparsity() { return false; }

  BasicAnyStack() = default;

  /// Each argument is a layer, or a stack, which is flattened.
  template <detail::InheritsLayerBase... Layers>
    requires(sizeof...(Layers) > 1 || !(std::same_as<Layers, BasicAnyStack> && ...))
  BasicAnyStack(Layers... parts) {  // NOLINT(google-explicit-constructor): every stack is one
    (add(std::move(parts)), ...);
  }

  /// Returns the default-constructed stack whose name() is `stack_name`, from `Kinds`. Throws
  /// InvalidInput if it is not a stack's name, or lists an unknown layer.
  template <Layer... Kinds>
  static BasicAnyStack named(const std::string& stack_name) {
    if (!detail::is_instance_of(stack_name, "Stack")) {
      throw InvalidInput(stack_name.substr(0, 200), " is one layer, not a stack: use AnyLayer");
    }
    BasicAnyStack stack;
    for (const auto& layer_name : detail::split_template_arguments(stack_name)) {
      stack.add(BasicAnyLayer<T>::template named<Kinds...>(layer_name));
    }
    return stack;
  }

  /// Appends a layer, or all the layers of a stack. Throws InvalidOption beyond `max_layers`.
  template <Layer L>
  BasicAnyStack& add(L part) {
    if constexpr (detail::HoldsSequence<L>) {
      part.for_each_layer([&](auto& inner, Index) { add(std::move(inner)); });
    } else {
      if (size() == max_layers) throw InvalidOption("a stack has at most ", size(), " layers");
      layers_.emplace_back(std::move(part));
    }
    return *this;
  }

  Index size() const { return std::ssize(layers_); }
  BasicAnyLayer<T>& layer(Index position) { return layers_[check_index(position)]; }
  const BasicAnyLayer<T>& layer(Index position) const { return layers_[check_index(position)]; }

  /// Returns the output of layer `position` for `x`. Throws InvalidInput if there is no such layer.
  template <Input X>
  auto transform_to(Index position, const X& x) const {
    return this->template result_for<X, false>(
        this->apply(this->checked_input(x, "the input"), check_index(position) + 1));
  }

  bool can_invert() const {
    return std::all_of(layers_.begin(), layers_.end(), [](auto& l) { return l.can_invert(); });
  }

  /// Calls `visit(layer, index)` on each layer, from the first to the last.
  void for_each_layer(this auto&& self, auto&& visit) {
    for (Index index = 0; index < self.size(); ++index) visit(self.layers_[index], index);
  }

  Rows<T> invert(Rows<T> features) const {
    for (Index index = size() - 1; index >= 0; --index) features = layers_[index].invert(features);
    return features;
  }

 private:
  static constexpr Index max_layers = 1000;  // bounds the recursion depth of `apply`

  Index check_index(Index position) const {
    if (position >= 0 && position < size()) return position;
    throw InvalidInput("there is no layer ", position, " in a stack of ", size());
  }

  std::vector<BasicAnyLayer<T>> layers_;
};

using AnyStack = BasicAnyStack<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
