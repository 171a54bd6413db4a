#pragma once

#include <tuple>
#include <utility>

#include "layerwise/model/marks.hpp"
#include "layerwise/model/sequence.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// Base of a type that has failed a static_assert. It accepts the usual calls, to avoid follow-on
// compiler errors.
struct InvalidModelStub {
  InvalidModelStub& fit(const auto&... /*any*/) { return *this; }
  InvalidModelStub& partial_fit(const auto&... /*any*/) { return *this; }
  InvalidModelStub& adapt(const auto&... /*any*/) { return *this; }
  static Matrix<float> transform(const auto&... /*any*/) { return {}; }
  static Matrix<float> fit_transform(const auto&... /*any*/) { return {}; }
  static Matrix<float> reconstruct(const auto&... /*any*/) { return {}; }
  static Matrix<float> predict_probabilities(const auto&... /*any*/) { return {}; }
  static Vector<Index> predict(const auto&... /*any*/) { return {}; }
};

}  // namespace detail

/// Primary template, selected when an argument is not a Layer. It only reports the missing members.
template <class... Types>
class Stack : public detail::InvalidModelStub {
  static_assert(sizeof...(Types) > 0, "a Stack needs at least one layer");
  using Checked = std::index_sequence<sizeof(detail::MustBeALayer<Types>)...>;

 public:
  explicit Stack(const auto&... /*layers*/) {}
};

namespace detail {

template <class L>
std::tuple<L> flattened(L layer) {
  static_assert(!std::derived_from<L, Sequence<L, NumberOf<L>>>,
                "a Stack cannot flatten an AnyStack: put both into an AnyStack");
  return std::tuple<L>(std::move(layer));
}

template <class... Layers>
auto flattened(Stack<Layers...> stack) {
  return std::move(stack).layers();
}

template <class... Layers>
using Flattened = decltype(std::tuple_cat(flattened(std::declval<Layers>())...));

template <class... Layers>
using StackNumber = NumberOf<std::tuple_element_t<0, std::tuple<Layers...>>>;

}  // namespace detail

/// A pipeline of layers, trained greedily from the first to the last. A nested Stack is flattened
/// into the outer one. See Sequence for `fit` and `adapt`, and Model for `transform`.
template <class... Layers>
  requires(sizeof...(Layers) > 0 && (Layer<Layers> && ...))
class Stack<Layers...> : public Sequence<Stack<Layers...>, detail::StackNumber<Layers...>> {
  using T = detail::StackNumber<Layers...>;
  using Tuple = detail::Flattened<Layers...>;
  static_assert((std::same_as<T, detail::NumberOf<Layers>> && ...),
                "the layers of a Stack must all compute in float, or all in double");

 public:
  static constexpr Index size = std::tuple_size_v<Tuple>;

  static constexpr bool is_continuable() { return (Continuable<Layers> || ...); }
  static constexpr bool is_invertible() { return (Invertible<Layers> && ...); }
  static constexpr bool keeps_sparsity() { return (KeepsSparsity<Layers> && ...); }

  Stack() = default;
  explicit Stack(Layers... parts)
      : layers_(std::tuple_cat(detail::flattened(std::move(parts))...)) {}

  /// Returns a reference to layer `I`, counted from 0.
  template <Index I>
    requires(0 <= I && I < size)
  auto& layer(this auto&& self) {
    return std::get<I>(self.layers_);
  }

  Tuple layers() && { return std::move(layers_); }

  /// Returns the output of layer `I` for `x`. Throws as `transform` does.
  template <Index I, Input X>
    requires(0 <= I && I < size)
  auto transform_to(const X& x) const {
    constexpr bool sparse = keeps_sparsity_in(std::make_index_sequence<I + 1>{});
    return this->template result_for<X, sparse>(
        this->apply(this->checked_input(x, "the input"), I + 1));
  }

  template <Index Depth = size>
  Rows<T> invert(const Rows<T>& features) const {
    if constexpr (Depth == 0) {
      return features;
    } else {
      return invert<Depth - 1>(layer<Depth - 1>().invert(features));
    }
  }

  /// Calls `visit(layer, index)` on each layer, from the first to the last.
  void for_each_layer(this auto&& self, auto&& visit) {
    Index position = 0;
    std::apply([&](auto&... part) { (visit(part, position++), ...); }, self.layers_);
  }

 private:
  template <std::size_t... I>
  static constexpr bool keeps_sparsity_in(std::index_sequence<I...> /*positions*/) {
    return (KeepsSparsity<std::tuple_element_t<I, Tuple>> && ...);
  }

  Tuple layers_;
};

template <class... Layers>
Stack(Layers...) -> Stack<Layers...>;

}  // namespace layerwise::inline LAYERWISE_ABI
