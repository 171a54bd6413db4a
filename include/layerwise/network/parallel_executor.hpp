#pragma once

#include <vector>

#include "layerwise/backend/update.hpp"
#include "layerwise/network/executor.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the thread count for `rows` rows. Each thread computes full-size gradients, which needs
// about 8 rows to amortise.
inline Index threads_for_rows(Index rows) { return rows / 8; }

// Executes the forward and backward passes of a ModuleChain on the backend.
//
// Most stages are data-parallel: each thread runs its rows through its own NetworkExecutor, and the
// gradients are summed at the end. A Dense has many weights that are used once per row, so it is
// model-parallel: threads partition its units, and update the weights within the product.
template <Real T>
class ParallelNetworkExecutor {
 public:
  // The first and last values, and `retained_values`, are readable after `forward`.
  explicit ParallelNetworkExecutor(const ModuleChain<T>& chain,
                                   std::vector<Index> retained_values = {},
                                   bool needs_input_gradient = false, bool has_backward = true);

  // Starts a pass over `rows` rows. Returns the block to which the caller writes the input.
  Block<T> start(Index rows);

  // `first_row` is the index in the batch of this process's first row.
  void forward(Backend<T>& backend, BatchContext batch, Index first_row = 0);

  Block<T> value(Index i) { return values_[i].view(); }
  Block<T> output() { return value(chain_.size()); }

  // The caller fills this before `backward`.
  Block<T> output_gradient() { return slopes_.back().view(); }
  Block<T> input_gradient() { return slopes_.front().view(); }

  // Submits the gradient of each trainable array of `chain`, which is the constructor's. The weight
  // decay `decay` applies to matrices only.
  void backward(const Step<T>& step, const Update<T>& update, ModuleChain<T>& chain,
                double decay = 0);

  // After `backward`, moves each running average towards its batch mean: by a tenth of the
  // difference, or by more while `batches_seen` is small.
  void update_running_averages(Backend<T>& backend, ModuleChain<T>& chain, Index batches_seen);

  // For dead-unit detection, after `forward`: raises each unit's entry in `largest` to the maximum
  // derivative of the element-wise stages after the model-parallel stage `dense`.
  void record_max_slopes(const Step<T>& step, Index dense, Block<T> largest);

 private:
  // Consecutive stages with one partitioning. By units, it is a Dense and the element-wise stages
  // after it.
  struct Segment {
    Range stages;
    bool by_units;
  };

  using ExecutorTask = FunctionRef<void(NetworkExecutor<T>&, Range)>;
  using TileTask = FunctionRef<void(NetworkExecutor<T>&, Range, Range)>;

  void for_each_executor(Backend<T>& backend, ExecutorTask task);
  void for_each_tile(Backend<T>& backend, Range stages, TileTask task);
  Pass<T>& get_tile_pass(NetworkExecutor<T>& executor, Index stage, Range rows, Range units);
  void total_sums(Backend<T>& backend, Index stage, std::vector<double> Pass<T>::* sums);
  std::span<const Block<const T>> get_thread_gradients(Backend<T>& backend, Index array);
  void forward_by_rows(Backend<T>& backend, Range stages);
  void forward_by_units(Backend<T>& backend, Range stages);
  void backward_by_rows(Backend<T>& backend, Range stages);
  void backward_elementwise(Backend<T>& backend, Range stages);
  void backward_by_units(const Step<T>& step, Range stages, const Update<T>& update,
                         ModuleChain<T>& chain, double decay);

  const ModuleChain<T>& chain_;
  std::vector<Index> retained_values_;
  bool needs_input_gradient_;
  bool has_backward_;
  std::vector<Segment> segments_;
  BatchContext batch_;
  Index first_row_ = 0;
  Index rows_ = 0;
  // For all rows: retained values, the ends of segments, and the values of model-parallel segments.
  std::vector<Buffer<T>> values_, slopes_;
  std::vector<NetworkExecutor<T>> executors_;  // one per thread
  std::vector<Block<const T>> thread_gradients_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail

#ifndef LAYERWISE_COMPILED
#include "layerwise/network/parallel_executor.ipp"
#endif
