#pragma once

#include <optional>
#include <utility>

#include "layerwise/model/routed_layer.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Base of SourceThenTarget<L>. It keeps a snapshot of `L` after training on the source, from which
// each `adapt` starts.
template <Layer L>
class WithSourceState : public L {
  using T = NumberOf<L>;

 public:
  using L::L;
  WithSourceState() = default;

  template <std::same_as<L> Same>
  explicit WithSourceState(Same layer) : L(std::move(layer)) {}

  template <class... Arguments>
  void fit(Arguments&&... arguments) {
    L::fit(std::forward<Arguments>(arguments)...);
    after_source_.reset();
  }

  template <class... Arguments>
  auto fit_transform(Arguments&&... arguments) {
    auto features = L::fit_transform(std::forward<Arguments>(arguments)...);
    after_source_.reset();
    return features;
  }

  void forget() {
    L::forget();
    after_source_.reset();
  }

  void fit_rows(const Rows<T>& x, const Run& run) { train_alone(*this, x, run, true); }

  void handle_fit_request(FitRequest<T>& request) {
    if (request.reinitialize) drop_snapshot(request);
    L::handle_fit_request(request);
  }

  void discard_training(const FitRequest<T>& request) {
    drop_snapshot(request);
    L::discard_training(request);
  }

  // Undoes any training on a target. Only a pass on the target leaves the snapshot valid.
  void restore_source_state(TrainingPass pass, const FitRequest<T>& request) {
    const bool keeps_snapshot = pass == TrainingPass::target;
    if (after_source_ || keeps_snapshot) request.save_copy(get_inner_layer());
    if (after_source_) get_inner_layer() = *after_source_;
    if (!keeps_snapshot) return drop_snapshot(request);
    if (after_source_) return;
    request.save_copy(after_source_);
    after_source_ = get_inner_layer();
  }

  void describe_all(Fields& fields) {
    L::describe_all(fields);
    bool has_state = after_source_.has_value();
    fields.learned("has_source_state", has_state);
    if (fields.loads()) after_source_.reset();
    if (fields.loads() && has_state) after_source_ = get_inner_layer();
    if (has_state) fields.group("after_source", [&] { after_source_->describe_all(fields); });
  }

 private:
  L& get_inner_layer() { return *this; }

  void drop_snapshot(const FitRequest<T>& request) {
    if (!after_source_) return;
    request.save_copy(after_source_);
    after_source_.reset();
  }

  std::optional<L> after_source_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
