#pragma once

#include <map>
#include <string>

#include "layerwise/model/training/trainable.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The entry points of mini-batch gradient descent on `model`, whose workspace was made for `x`.
template <Real T>
struct Trainer {
  Trainable<T>& model;
  const Training& training;
  const Rows<T>& x;

  // Trains from newly initialised weights. If a learning rate found by search diverges, training
  // restarts at a third of it.
  void fit(DescentState& state, const Run& run) const;

  // Continues training at the schedule's current learning rate.
  void resume(DescentState& state, const Run& run) const;

  // Returns the mean loss per row of `x`, after `updates` updates.
  double compute_loss(Index updates) const;

  // Returns the gradient on the batch `x`, with the noise `draw`. It may modify the model.
  std::map<std::string, Matrix<T>> compute_gradient(Index updates, Index draw) const;
};

// Returns the deferred gradients of `named`, by name.
template <Real T>
std::map<std::string, Matrix<T>> collect_gradients(const NamedArrays<T>& named) {
  std::map<std::string, Matrix<T>> gradients;
  for (std::size_t a = 0; a < named.names.size(); ++a) {
    gradients[named.names[a]] = to_matrix(named.arrays[a].gradient());
  }
  return gradients;
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail

#ifndef LAYERWISE_COMPILED
#include "layerwise/model/training/descent.ipp"
#endif
