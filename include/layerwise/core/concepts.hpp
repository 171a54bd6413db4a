#pragma once

#include <concepts>
#include <string>

#include "layerwise/core/observer.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The training set that a stack gives a layer. See model/marks.hpp.
enum class TrainsOn {
  source,
  target,
  source_and_target,
  source_then_target,
  target_then_source,
  each_set
};

namespace autodiff {
class Variable;
}  // namespace autodiff

template <Real T>
class Batch;

namespace detail {

// Empty root class of every layer.
struct LayerTag {};

template <class L>
using NumberOf = L::value_type;

template <class L>
concept InheritsLayerBase = std::derived_from<L, LayerTag>;

template <class L>
concept HasName = requires(const L& layer) {
  { layer.name() } -> std::convertible_to<std::string>;
};

template <class L>
concept HasOutputs = requires(const L& layer) {
  { layer.outputs() } -> std::convertible_to<Index>;
};

template <class L>
concept LearnsRows = requires(L& layer, const Rows<NumberOf<L>>& x) { layer.learn(x); };

template <class L>
concept LearnsUnobserved =
    LearnsRows<L> || requires(L& layer, MatrixView<NumberOf<L>> x) { layer.learn(x); };

template <class L>
concept LearnsObserved =
    requires(L& layer, const Rows<NumberOf<L>>& x, const Run& run) { layer.learn(x, run); };

template <class L>
concept EncodesBlocks = requires(const L& layer, Block<const NumberOf<L>> in,
                                 Block<NumberOf<L>> out) { layer.encode(in, out); };

template <class L>
concept EncodesVariables = requires(const L& layer, const autodiff::Variable& x,
                                    Batch<NumberOf<L>>& batch) { layer.encode(x, batch); };

template <class L>
concept DecodesVariables = requires(const L& layer, const autodiff::Variable& x,
                                    Batch<NumberOf<L>>& batch) { layer.decode(x, batch); };

template <class L>
concept Encodes = EncodesBlocks<L> || EncodesVariables<L> ||
                  requires(const L& layer, MatrixView<NumberOf<L>> x) { layer.encode(x); };

template <class L>
concept DecodesBlocks = requires(const L& layer, Block<const NumberOf<L>> in,
                                 Block<NumberOf<L>> out) { layer.decode(in, out); };

template <class L>
concept Decodes = DecodesBlocks<L> || DecodesVariables<L> ||
                  requires(const L& layer, MatrixView<NumberOf<L>> x) { layer.decode(x); };

// A layer that delegates to inner layers, and has no `learn` or `encode` of its own.
template <class L>
concept Composite = L::is_composite;

}  // namespace detail

/// The requirements on an element of a Stack. See docs/extending.md.
template <class L>
concept Layer =
    detail::InheritsLayerBase<L> && std::copyable<L> && detail::HasName<L> &&
    detail::HasOutputs<L> &&
    (detail::Composite<L> ||
     ((detail::LearnsUnobserved<L> || detail::LearnsObserved<L>) && detail::Encodes<L>));

/// A layer that supports incremental training with `partial_fit`.
template <class L>
concept Continuable = L::is_continuable();

/// A layer with `inverse_transform` and `reconstruct`.
template <class L>
concept Invertible = L::is_invertible();

/// A layer whose output is sparse when its input is sparse.
template <class L>
concept KeepsSparsity = L::keeps_sparsity();

namespace detail {

// Instantiating this reports each requirement of Layer that `Type` fails, as a static_assert.
template <class Type>
struct MustBeALayer {
  static constexpr bool based = InheritsLayerBase<Type>;
  static constexpr bool plain = based && !Composite<Type>;
  static constexpr bool is_network = requires { Type::adds_input; };
  static_assert(
      !is_network,
      "a Network is not a layer: wrap it in Backbone, or in an objective such as Contrastive");
  static_assert(based || is_network, "not a layer: it must derive publicly from LayerBase<itself>");
  static_assert(!based || std::copyable<Type>, "not a layer: it cannot be copied");
  static_assert(!based || HasName<Type>, "not a layer: it lacks std::string name() const");
  static_assert(!based || HasOutputs<Type>, "not a layer: it lacks Index outputs() const");
  static_assert(!plain || LearnsUnobserved<Type> || LearnsObserved<Type>,
                "not a layer: it lacks void learn(const Rows<T>&), or learn(MatrixView<T>)");
  static_assert(!plain || Encodes<Type>,
                "not a layer: it lacks void encode(Block<const T>, Block<T>) const, or "
                "Matrix<T> encode(MatrixView<T>) const");
};

}  // namespace detail

/// Returns the C++ spelling of a layer type: "Name" for float, "BasicName<double>" for double.
template <Real T>
std::string name_in(const std::string& name) {
  return std::same_as<T, float> ? name : "Basic" + name + "<double>";
}

}  // namespace layerwise::inline LAYERWISE_ABI
