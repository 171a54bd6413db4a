#pragma once

#include "layerwise/model/module_sink.hpp"
#include "layerwise/model/simple/batch.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Runs a SimpleLayer's `encode` on Variables as a module, for fine-tuning. Each thread has a copy
// of the layer. The backward pass recomputes the forward one.
template <Real T>
struct TapedEncoder {
  struct LayerCopy {
    ListedLayer<T> listed;
    std::function<Variable(const Variable&, Batch<T>&)> encode;  // owns the copy
  };

  // Returns the plan of a function whose arrays are those of `source` that get a gradient from
  // `encode`.
  RowFunction<T>::Plan make_plan(const ListedLayer<T>& source) const;

  std::function<LayerCopy()> copy_layer;
  Index inputs = 0;
  Index outputs = 0;
  Index steps_trained = 0;

 private:
  class Function;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail

#ifndef LAYERWISE_COMPILED
#include "layerwise/model/simple/taped_encoder.ipp"
#endif
