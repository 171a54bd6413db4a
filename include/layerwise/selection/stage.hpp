#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "layerwise/layers/any_stack.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Fitted layers, with their outputs on a source and a target. Copies share both, so many trials
/// can extend one stage without refitting or reapplying its layers.
class Stage {
 public:
  /// A stage with no layers.
  Stage(Rows<float> source, Rows<float> target)
      : source_(std::move(source)), target_(std::move(target)) {}

  const Rows<float>& source() const { return source_; }
  const Rows<float>& target() const { return target_; }

  AnyStack stack() const {
    AnyStack whole;
    for (const auto& layer : layers_) whole.add(*layer);
    return whole;
  }

  /// Fits `layer` on the rows that a stack would give it at this depth, and appends it.
  void fit_and_add(const AnyLayer& layer) {
    AnyStack single_layer{layer};
    materialize_if_small(target_);
    single_layer.fit(on_target(layer) ? target_ : materialize_if_small(source_), target_);
    add(std::move(single_layer.layer(0)));
  }

  /// Returns the training rows for `layer` as the next layer, if it trains in a single run.
  Rows<float> training_rows(const AnyLayer& layer) {
    if (on_target(layer)) return materialize_if_small(target_);
    if (layer.trains_on() == TrainsOn::source) return materialize_if_small(source_);
    return join<float>({materialize_if_small(source_), materialize_if_small(target_)});
  }

  /// Appends a fitted layer. Its outputs are computed lazily.
  void add(AnyLayer fitted) {
    adapted_ =
        on_target(fitted) || fitted.plan_training(InputState::fixed).output != InputState::fixed;
    const auto& layer = *layers_.emplace_back(std::make_shared<const AnyLayer>(std::move(fitted)));
    if (!adapted_) source_ = layer.apply(source_);
    target_ = layer.apply(target_);
  }

  /// Materialises the outputs that further layers may need.
  void keep_outputs() {
    if (!adapted_) materialize_if_small(source_);
    materialize_if_small(target_);
  }

  const Rows<float>& features() { return materialize_if_small(target_); }
  void set_memory_budget(Index bytes) { memory_budget_ = bytes; }

 private:
  using InputState = detail::InputState;

  bool on_target(const AnyLayer& layer) const {
    // The source is dropped above a layer that adapts, so this throws if `layer` needs it.
    layer.plan_training(adapted_ ? InputState::target_only : InputState::fixed);
    return adapted_ || layer.trains_on() == TrainsOn::target;
  }

  const Rows<float>& materialize_if_small(Rows<float>& x) const {
    const double bytes = double(x.rows()) * double(x.cols()) * sizeof(float);
    if (layers_.empty() || !x.is_on_demand() || bytes > double(memory_budget_)) return x;
    Rows<float> in_memory(materialize(x));
    in_memory.copy_sets(x);
    return x = in_memory;
  }

  std::vector<std::shared_ptr<const AnyLayer>> layers_;
  Rows<float> source_;
  Rows<float> target_;
  bool adapted_ = false;  // from here up, only the target is used
  Index memory_budget_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI
