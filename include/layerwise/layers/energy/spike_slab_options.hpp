#pragma once

#include <cmath>

#include "layerwise/kernels/train/training.hpp"
#include "layerwise/kernels/train/update_rule.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class SpikeSlabFeatures {
  spikes,  // P(h = 1 given v): one feature per unit
  slabs    // E[h s given v]: `pool` features per unit
};

template <UpdateRule Rule>
struct SpikeSlabOptions {
  Index hidden = 256;
  Index pool = 3;  // slabs per spike
  Index sweeps = 1;
  SpikeSlabFeatures features = SpikeSlabFeatures::spikes;
  bool rescale = true;  // whether to centre the input and scale it to unit variance
  Training training{};
  Rule optimizer{};

  void describe(Fields& fields) {
    fields.option("hidden", hidden, any_width);
    fields.option("pool", pool,
                  at_least(1).at_most(std::floor(double(max_width) / double(hidden))));
    fields.option("sweeps", sweeps, at_least(1));
    fields.choice("features", features, {"spikes", "slabs"});
    fields.option("rescale", rescale);
    fields.part("training", training);
    fields.part("optimizer", optimizer);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
