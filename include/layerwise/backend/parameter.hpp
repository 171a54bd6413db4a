#pragma once

#include <vector>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The optimiser state of one trained array.
template <Real T>
struct ParameterState {
  std::vector<Buffer<T>> moments;  // of the update rule
  Buffer<T> best;                  // the values at the epoch of lowest held-out loss
  std::vector<T> gradient;         // the step's total so far; empty unless the update is deferred
  bool is_buffer = false;          // saved, but not trained by gradients, as a running average is
  bool is_frozen = false;          // named in `Training::frozen`
  bool has_gradient = false;       // whether any step of this `fit` has submitted one
};

/// A trainable array, with its optimiser state.
template <Real T>
struct Parameter : ParameterState<T> {
  Buffer<T> value;

  Block<T> view() { return value.view(); }
  Block<const T> view() const { return value.view(); }
};

namespace detail {

template <Real T>
Block<T> block_in(Buffer<T>& array) {
  return array.view();
}

template <Real T, std::size_t Rank>
Block<T> block_in(xt::xtensor<T, Rank>& array) {
  return block_of(array);
}

// A view of a trained array and its state: a Parameter, or a SimpleLayer's xtensor.
template <Real T>
struct TrainedArray {
  Block<T> values;
  ParameterState<T>* state;

  TrainedArray(Block<T> block, ParameterState<T>& array_state)
      : values(block), state(&array_state) {}
  // NOLINTNEXTLINE(google-explicit-constructor): a Parameter is one
  TrainedArray(Parameter<T>& parameter) : values(parameter.view()), state(&parameter) {}

  bool trains() const { return !state->is_buffer && !state->is_frozen; }
  bool is_deferred() const { return !state->gradient.empty(); }
  Block<T> gradient() const {
    return {state->gradient.data(), values.rows, values.cols, values.cols};
  }

  // Zeroes the values and `moment_count` moments.
  void reset(std::size_t moment_count) const {
    fill(values, 0);
    state->best = {};
    state->moments.resize(moment_count);
    for (auto& moment : state->moments) fill(moment.resize(values.rows, values.cols), 0);
  }

  // Makes Update accumulate this array's gradients, and apply their total at the end of the step.
  void defer() const { state->gradient.resize(values.rows * values.cols); }
};

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
