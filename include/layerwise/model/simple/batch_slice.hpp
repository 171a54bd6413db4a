#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/autodiff/tape.hpp"
#include "layerwise/backend/update.hpp"
#include "layerwise/model/simple/parameter_list.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Generates random matrices in which each row depends only on its index in the batch, not on the
// thread that draws it.
template <Real T>
struct RowNoise {
  Random random{};
  std::vector<Index> batch_indices{};
  Index calls = 0;

  Matrix<T> uniform(Index cols) { return draw_matrix(cols, false); }
  Matrix<T> normal(Index cols) { return draw_matrix(cols, true); }
  Matrix<T> draw_matrix(Index cols, bool is_normal);
};

// The parameters of a SimpleLayer, and its name for error messages.
template <Real T>
struct ListedLayer {
  std::string name;
  std::vector<ListedParameter<T>> parameters;
};

// The state behind a Batch: some rows, their noise, and the gradients of their loss.
template <Real T>
struct BatchSlice {
  struct Gradient {
    Buffer<T> sum;
    bool is_given = false;
  };

  // A Subnetwork's call, which keeps its buffers from step to step.
  struct CachedCall {
    const void* network = nullptr;
    bool needs_input_gradient = false;
    std::unique_ptr<ExternalOperation<T>> operation;
  };

  explicit BatchSlice(const ListedLayer<T>& listed_layer) : layer(&listed_layer) {}

  // Starts a new evaluation of `row_count` rows, which have the batch indices 0, 1, ...
  void restart(Index row_count, Random random);

  Tape<T>& get_tape();
  Variable get_variable(const void* parameter);
  void add_gradient(const void* parameter, Block<const T> term);

  // Records the gradient of sum(seed * output) for each parameter. See `backpropagate`.
  std::vector<std::optional<Variable>> differentiate_parameters(
      const Variable& output, const Variable& seed, std::vector<Variable>* side_effects);

  // Computes the gradients of `total`, and adds them to `gradients`.
  void add_gradients(const Variable& total);

  // Computes `variable_terms`, and adds them to `terms`.
  void evaluate_terms();

  const ListedLayer<T>* layer;
  Matrix<T> rows;
  Matrix<T> carried;
  RowNoise<T> noise;
  StepPosition position;
  bool is_training = false;
  bool keeps_averages = false;      // see Pass
  bool is_shard = false;            // whether other processes have other rows of the batch
  std::vector<Gradient> gradients;  // one per parameter; empty if only the loss is needed
  double loss = 0;
  LossTermMap terms;

  // For automatic differentiation.
  const Step<T>* step =
      nullptr;  // non-null if the slice is the whole step, whose threads it may use
  const Update<T>* update = nullptr;
  std::vector<std::optional<Variable>> variables;  // one per parameter
  std::vector<std::pair<std::string, Variable>> variable_terms;
  std::vector<CachedCall> calls;
  std::size_t call_count = 0;

 private:
  std::size_t find_parameter(const char* function, const void* address) const;

  std::unique_ptr<Tape<T>> tape_;
  bool is_tape_started_ = false;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail

#ifndef LAYERWISE_COMPILED
#include "layerwise/model/simple/batch_slice.ipp"
#endif
