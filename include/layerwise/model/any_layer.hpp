#pragma once

#include <memory>
#include <string>
#include <utility>

#include "layerwise/model/layer_descriptor.hpp"
#include "layerwise/model/layer_registry.hpp"
#include "layerwise/model/marks.hpp"
#include "layerwise/model/model.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The virtual interface behind AnyLayer.
template <Real T>
struct LayerInterface : RoutedLayer<T> {
  virtual std::unique_ptr<LayerInterface> clone() const = 0;
  // Copy-assigns from `other`. Returns false if its layer has a different type.
  virtual bool assign(const LayerInterface& other) = 0;
  virtual std::string summary() const = 0;
  virtual Index outputs() const = 0;
  virtual TrainsOn trains_on() const = 0;
  virtual bool can_continue() const = 0;
  virtual bool can_invert() const = 0;
  virtual void forget() = 0;
  virtual TrainingPlan plan_training(InputState input) const = 0;
  virtual void describe_all(Fields& fields) = 0;
  virtual Rows<T> invert(const Rows<T>& features) const = 0;
  virtual double loss(const Rows<T>& x) const = 0;
  virtual LayerDescriptor<T> descriptor() = 0;
};

template <class L, Real T = NumberOf<L>>
struct LayerAdapter final : RoutedLayerAdapter<L, LayerInterface<T>> {
  using Base = RoutedLayerAdapter<L, LayerInterface<T>>;
  using Base::Base;
  using Base::layer;
  using Base::name;

  std::unique_ptr<LayerInterface<T>> clone() const override {
    return std::make_unique<LayerAdapter>(layer);
  }
  std::string summary() const override { return layer.summary(); }
  Index outputs() const override { return layer.outputs(); }
  TrainsOn trains_on() const override { return layer.trains_on(); }
  void forget() override { layer.forget(); }
  bool can_continue() const override { return layer.can_continue(); }
  TrainingPlan plan_training(InputState input) const override { return layer.plan_training(input); }
  void describe_all(Fields& fields) override { layer.describe_all(fields); }
  LayerDescriptor<T> descriptor() override { return detail::make_descriptor(layer); }

  bool assign(const LayerInterface<T>& other) override {
    const auto* same = dynamic_cast<const LayerAdapter*>(&other);
    if (same != nullptr) layer = same->layer;
    return same != nullptr;
  }

  bool can_invert() const override {
    if constexpr (requires { layer.can_invert(); }) return layer.can_invert();
    return Invertible<L>;
  }

  Rows<T> invert([[maybe_unused]] const Rows<T>& features) const override {
    if constexpr (Invertible<L>) return layer.invert(features);
    throw InvalidOption(name(), " has no inverse");
  }

  double loss([[maybe_unused]] const Rows<T>& x) const override {
    if constexpr (requires { layer.loss(x); }) return layer.loss(x);
    throw InvalidOption(name(), " has no loss");
  }
};

// Registers `Kind`, and each Marked wrapper that it supports.
template <class Kind>
void register_with_markers(auto& registry) {
  registry.template add<Kind>();
  if constexpr (!HasMarker<Kind>) {
    registry.template add<Transductive<Kind>, SourceAndTarget<Kind>, EachSet<Kind>>();
    if constexpr (Continuable<Kind>) {
      registry.template add<SourceThenTarget<Kind>, TargetThenSource<Kind>>();
    }
  }
}

}  // namespace detail

/// A type-erased layer with value semantics. Its name, training set and saved fields are those of
/// the wrapped layer.
template <Real T>
class BasicAnyLayer : public Model<BasicAnyLayer<T>, T> {
 public:
  static constexpr bool is_composite = true;
  static constexpr bool may_keep_sparsity = true;
  static constexpr bool is_continuable() { return true; }
  static constexpr bool is_invertible() { return true; }
  static constexpr bool keeps_sparsity() { return false; }

  template <detail::InheritsLayerBase L>
    requires(!std::same_as<L, BasicAnyLayer> && !detail::HoldsSequence<L>)
  BasicAnyLayer(L layer)  // NOLINT(google-explicit-constructor): every layer is one
      : held_(std::make_unique<detail::LayerAdapter<L>>(std::move(layer))) {
    [[maybe_unused]] constexpr detail::MustBeALayer<L> checked;
  }

  // Internal: wraps a stack without flattening it, as a part of a composite.
  template <detail::HoldsSequence S>
  BasicAnyLayer(std::in_place_t /*tag*/, S stack)
      : held_(std::make_unique<detail::LayerAdapter<S>>(std::move(stack))) {}

  BasicAnyLayer(const BasicAnyLayer& other) : held_(other.held_->clone()) {}
  BasicAnyLayer(BasicAnyLayer&&) noexcept = default;
  BasicAnyLayer& operator=(BasicAnyLayer&&) noexcept = default;
  ~BasicAnyLayer() = default;

  /// Assigning a layer of the same type reuses its memory, so that parameter views stay valid.
  BasicAnyLayer& operator=(const BasicAnyLayer& other) {
    if (this == &other) return *this;
    if (!held_ || !held_->assign(other.held())) held_ = other.held().clone();
    return *this;
  }

  /// Returns a default-constructed layer whose name() is `layer_name`, among `Kinds` and their
  /// Marked wrappers. Throws InvalidInput if none matches.
  template <Layer... Kinds>
  static BasicAnyLayer named(const std::string& layer_name) {
    std::string known;
    ((known += (known.empty() ? "" : "; ") + Kinds{}.name()), ...);
    detail::LayerRegistry<BasicAnyLayer> registry("one of the given layer types: " + known);
    (detail::register_with_markers<Kinds>(registry), ...);
    return registry.make_layer(layer_name);
  }

  /// Returns the wrapped layer, or null if its type is not `L`.
  template <Layer L>
  L* as() {
    auto* held = dynamic_cast<detail::LayerAdapter<L>*>(held_.get());
    return held != nullptr ? &held->layer : nullptr;
  }

  template <Layer L>
  const L* as() const {
    return this->mutable_self().template as<L>();
  }

  std::string name() const { return held().name(); }
  std::string summary() const { return held().summary(); }
  bool fitted() const { return held().fitted(); }
  Index inputs() const { return held().inputs(); }
  Index outputs() const { return held().outputs(); }
  TrainsOn trains_on() const { return held().trains_on(); }

  /// Whether the wrapped layer supports `partial_fit`, and `inverse_transform`. If not, those throw
  /// InvalidOption.
  bool can_continue() const { return held().can_continue(); }
  bool can_invert() const { return held().can_invert(); }

  /// Returns the wrapped layer's loss on `x`. Throws InvalidOption if it has no loss.
  template <Input X>
  double loss(const X& x) const {
    return held().loss(as_rows<T>(x));
  }

  // Internal interface, called by Model and Sequence.

  void forget() { held_->forget(); }
  void fit_rows(const Rows<T>& x, const Run& run) { detail::train_alone(*this, x, run, true); }
  void continue_rows(const Rows<T>& x, const Run& run) {
    detail::train_alone(*this, x, run, false);
  }
  detail::TrainingPlan plan_training(detail::InputState input) const {
    return held().plan_training(input);
  }
  detail::RoutedLayer<T>& get_routed_layer() { return *held_; }
  void discard_training(const detail::FitRequest<T>& request) { held_->discard_training(request); }
  void handle_fit_request(detail::FitRequest<T>& request) { held_->handle_fit_request(request); }
  void describe_all(Fields& fields) { held_->describe_all(fields); }
  Rows<T> apply(const Rows<T>& x) const { return held().apply(x); }
  Rows<T> invert(const Rows<T>& features) const { return held().invert(features); }
  detail::LayerDescriptor<T> get_wrapped_descriptor() { return held_->descriptor(); }

 private:
  const detail::LayerInterface<T>& held() const { return *held_; }

  std::unique_ptr<detail::LayerInterface<T>> held_;
};

using AnyLayer = BasicAnyLayer<float>;

}  // namespace layerwise::inline LAYERWISE_ABI
