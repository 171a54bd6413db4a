#pragma once

#include "layerwise/model/simple/batch.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The part of the energy that mcRBM and mPoT share: |v|^2 / 2 - a.v - sum_j softplus(b_j + W_j.v).
template <Real T>
class MeanUnits {
 public:
  void list_parameters(ParameterList<T>& list, Index inputs, Index units) {
    list.add("weights", weights_, {inputs, units});
    list.add("hidden_bias", hidden_bias_, {units});
    list.add("visible_bias", visible_bias_, {inputs});
  }

  // Starts with the units nearly off, so that the model is close to a Gaussian.
  void initialize() {
    for (T& weight : weights_.storage()) weight /= 4;
    hidden_bias_.fill(-2);
  }

  Variable compute_energy(const Variable& v, Batch<T>& batch) const {
    return sum(v * (0.5 * v - batch.get_variable(visible_bias_)), 1) -
           sum(softplus(compute_logits(v, batch)), 1);
  }

  Variable compute_logits(const Variable& v, Batch<T>& batch) const {
    return matmul(v, batch.get_variable(weights_)) + batch.get_variable(hidden_bias_);
  }

 private:
  Matrix<T> weights_;
  Vector<T> hidden_bias_, visible_bias_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
