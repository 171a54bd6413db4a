#pragma once

// Decides each layer's training set from the markers, by the table in docs/stacks.md.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "layerwise/core/concepts.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// How a layer's input depends on `adapt`, from least to most.
enum class InputState {
  fixed,       // unmarked layers train on the source
  fine_tuned,  // a lower layer changes at adapt, so unmarked layers train on the target
  target_only  // a lower layer is unfitted until adapt, so the source is unavailable
};

// The training sets of a layer and of the layers inside it. A layer's `plan_training` returns it.
struct TrainingPlan {
  InputState output = InputState::fixed;
  std::optional<TrainsOn> training_set{};  // unset if `parts` have their own
  std::vector<TrainingPlan> parts{};

  // Whether this layer or a part trains on the source, on the targets of `fit`, and at `adapt`.
  bool uses_source = false;
  bool uses_fit_targets = false;
  bool uses_target = false;

  // Of a marked layer, for `require_no_fit_targets`.
  std::string name{};
  bool is_fitted = false;

  [[gnu::noinline]] void add_part(TrainingPlan part) {
    output = std::max(output, part.output);
    uses_source = uses_source || part.uses_source;
    uses_fit_targets = uses_fit_targets || part.uses_fit_targets;
    uses_target = uses_target || part.uses_target;
    parts.push_back(std::move(part));
  }

  // Throws InvalidInput if a layer needs targets at `fit`. One that only continues needs none.
  void require_no_fit_targets(bool reinitialize) const {
    if (!uses_fit_targets) return;
    if (training_set && (reinitialize || !is_fitted)) {
      throw InvalidInput(name, " needs a target: call fit(source, target)");
    }
    for (const auto& part : parts) part.require_no_fit_targets(reinitialize);
  }
};

[[gnu::noinline]] inline TrainingPlan plan_unmarked_layer(InputState input) {
  if (input == InputState::fixed) return {.training_set = TrainsOn::source, .uses_source = true};
  return {.output = InputState::target_only, .training_set = TrainsOn::target, .uses_target = true};
}

// Throws InvalidOption if the layers below make the marker's training set unavailable.
[[gnu::noinline]] inline TrainingPlan plan_marked_layer(TrainsOn marker, InputState input,
                                                        const std::string& name, bool is_fitted) {
  const bool uses_source = marker != TrainsOn::target;
  const bool uses_fit_targets =
      marker == TrainsOn::source_and_target || marker == TrainsOn::target_then_source;
  if ((uses_source && input == InputState::target_only) ||
      (uses_fit_targets && input != InputState::fixed)) {
    throw InvalidOption(name, " needs the source, but follows a layer that trains on the target");
  }
  InputState output = input;
  if (marker == TrainsOn::target) output = InputState::target_only;
  if (marker == TrainsOn::source_then_target) output = InputState::fine_tuned;
  return {.output = output,
          .training_set = marker,
          .uses_source = uses_source,
          .uses_fit_targets = uses_fit_targets,
          .uses_target = !uses_fit_targets,
          .name = name,
          .is_fitted = is_fitted};
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
