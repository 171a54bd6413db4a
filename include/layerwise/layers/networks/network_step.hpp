#pragma once

#include <functional>
#include <vector>

#include "layerwise/layers/networks/network_input.hpp"
#include "layerwise/network/channel_order.hpp"
#include "layerwise/network/distortions.hpp"
#include "layerwise/network/parallel_executor.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Runs augmented views of a batch through a ModuleChain on Step. In distributed training the views
// are split evenly over processes, which exchange the inputs and outputs, so the objective sees the
// whole batch in each process.
template <Real T>
class NetworkStep {
 public:
  using Distort = std::function<void(Block<const T>, Index, Random, AugmentationBuffer<T>&, T*)>;

  NetworkStep(const ModuleChain<T>& chain, Index code, const NetworkInput<T>& input,
              Distort distort)
      : chain_(chain),
        code_(code),
        input_(input),
        distort_(std::move(distort)),
        augmentation_buffers_(available_threads(), AugmentationBuffer<T>(chain.shape(0))),
        executor_(chain, {code}) {}

  // Runs one view of each of `rows` forward, and returns the chain's output.
  Block<const T> forward(Step<T>& step, Selection rows) {
    auto& backend = step.backend();
    const auto clean = clean_.resize(rows.size(), chain_.shape(0).size());
    backend.map_rows(clean.rows, [&](Range range) {
      read_local_rows(step.data(), rows.part(range), clean.row_range(range));
    });
    step.data().shard().sum(clean);
    backend.map_rows(clean.rows, [&](Range range) {
      input_.map().apply(clean.row_range(range), clean.row_range(range));
    });

    const Range local_views = get_local_views(step);
    const auto views = executor_.start(local_views.size());
    backend.run_tasks([&, random = step.random()](const Worker& worker) {
      const auto view = backend.get_scratch(worker, 1, clean.cols);
      const Range range = worker.share(views.rows);
      for (Index r = range.begin; r < range.end; ++r) {
        distort_(clean, local_views.begin + r, random, augmentation_buffers_[worker.rank()],
                 view.data);
        to_channels_last(view, chain_.shape(0), views.row_range({r, r + 1}));
      }
    });
    executor_.forward(
        backend,
        {.rows = clean.rows, .noise = step.random(), .communicator = step.part().communicator},
        local_views.begin);
    gradients_.resize(clean.rows, executor_.output().cols);
    return all_gather(step, chain_.size(), outputs_);
  }

  // Returns the scaled rows, without augmentation.
  Block<const T> clean_rows() const { return clean_.view(); }

  // The caller fills this before `backward`.
  Block<T> output_gradient() { return gradients_.view(); }

  void backward(const Step<T>& step, const Update<T>& update, ModuleChain<T>& chain,
                Index batches_seen) {
    step.backend().copy(gradients_.view().row_range(get_local_views(step)),
                        executor_.output_gradient());
    executor_.backward(step, update, chain);
    executor_.update_running_averages(step.backend(), chain, batches_seen);
  }

  // For dead-unit detection: raises each entry of `largest` to that feature's variation across
  // views, so that a collapsed representation counts as dead.
  void record_feature_ranges(const Step<T>& step, Block<T> largest) {
    record_column_ranges(step, all_gather(step, code_, codes_), largest);
  }

 private:
  // Returns the views that this process executes.
  Range get_local_views(const Step<T>& step) const {
    const Communicator* communicator = step.part().communicator;
    const Index count = clean_.rows();
    if (communicator == nullptr) return {0, count};
    return {count * communicator->rank() / communicator->size(),
            count * (communicator->rank() + 1) / communicator->size()};
  }

  // Returns the chain's value `value` for the views of all processes, using `storage` if needed.
  Block<const T> all_gather(const Step<T>& step, Index value, Buffer<T>& storage) {
    const auto local = executor_.value(value);
    if (step.part().communicator == nullptr) return local;
    const auto all = storage.resize(clean_.rows(), local.cols);
    fill(all, 0);
    copy(local, all.row_range(get_local_views(step)));
    step.data().shard().sum(all);
    return all;
  }

  const ModuleChain<T>& chain_;
  Index code_;
  const NetworkInput<T>& input_;
  Distort distort_;
  Buffer<T> clean_, codes_, outputs_, gradients_;
  std::vector<AugmentationBuffer<T>> augmentation_buffers_;  // one per thread
  ParallelNetworkExecutor<T> executor_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
