#pragma once

#include <optional>

#include "layerwise/kernels/train/training.hpp"
#include "layerwise/layers/networks/network_input.hpp"
#include "layerwise/policies/update_rules.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The options of SelfSupervised and Denoising.
template <UpdateRule Rule = Adam>
struct SelfSupervisedOptions {
  std::optional<ImageShape> image{};  // unset for tabular rows
  Training training{};
  Rule optimizer{};

  void describe(Fields& fields) {
    detail::describe_image(fields, image);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
