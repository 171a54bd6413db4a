#pragma once

#include <memory>
#include <vector>

#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/model/simple/batch.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// How a SimpleLayer scales its input before `encode` and the loss.
enum class InputScale {
  standard,       // centred, and scaled by one factor to a mean variance of 1
  unit_interval,  // each column to [0, 1]
  as_given
};

namespace detail {

// A SimpleLayer's input scaling.
template <Real T>
struct SimpleInput {
  static ColumnMap<T> fit_map(const Rows<T>& x, InputScale scale);

  void apply(Block<const T> in, Block<T> out) const;

  const ColumnMap<T>& map;
  InputScale scale;
};

// Sets the initial values of `parameters`, which are zero.
template <Real T>
void initialize_parameters(const ListedLayer<T>& layer, Random random);

// Throws Error if the layer's `member` has changed a parameter's shape.
template <Real T>
void check_parameter_shapes(const ListedLayer<T>& layer, const char* member);

// The training step of a SimpleLayer. With hand-written gradients it is data-parallel: each thread
// takes a slice of the batch. With automatic differentiation there is one slice, whose operations
// are parallel.
template <Real T>
class SimpleStep {
 public:
  // One of the two is set.
  struct Loss {
    std::function<double(const Matrix<T>&, Batch<T>&)> with_gradients{};
    std::function<Variable(const Variable&, Batch<T>&)> as_variable{};
  };

  // If `shares_batches`, every process computes on the whole batch.
  SimpleStep(ListedLayer<T> layer, SimpleInput<T> input, Loss loss, bool shares_batches);

  const ListedLayer<T>& layer() const { return *layer_; }

  // Accumulates the loss, and submits its gradients unless `update` is null.
  void run(Step<T>& step, const Update<T>* update, Block<const T> carried);

  // After `run`, raises each entry of `largest` to the variation of that feature of `encode`.
  void record_feature_ranges(const Step<T>& step, Block<T> largest,
                             FunctionRef<void(Block<const T>, Block<T>)> encode);

  // After `run`, throws Error if the batch was split, and the loss is not additive over rows.
  void check_loss_is_a_sum(const Step<T>& step);

  // After the update, renormalises the unit-norm columns, and stores the slices' rows of `carried`.
  void finish(const Step<T>& step, Block<T> carried);

 private:
  void start_slice(BatchSlice<T>& slice, const Step<T>& step, Range range, Random random,
                   Block<const T> carried);
  double compute_loss(BatchSlice<T>& slice);
  void run_data_parallel(Step<T>& step, const Update<T>* update, Block<const T> carried);
  void run_tape(Step<T>& step, const Update<T>* update, Block<const T> carried);
  void submit_tape_gradients(const Step<T>& step, const Update<T>& update, const Variable& total,
                             std::vector<Variable> results);

  std::unique_ptr<const ListedLayer<T>> layer_;
  SimpleInput<T> input_;
  Loss loss_;
  bool shares_batches_;
  std::vector<BatchSlice<T>> slices_;
  std::vector<Block<const T>> terms_;
};

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/model/simple/simple_step.ipp"
#endif
