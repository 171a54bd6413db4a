#pragma once

#include <string>
#include <typeinfo>
#include <vector>

#include "layerwise/backend/update.hpp"
#include "layerwise/model/training/batch_list.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The constants of a layer that its training depends on. See TrainedLayer.
struct TrainingTraits {
  std::string name;
  double highest_rate = 0;
  double loss_slack = 0;
  bool loss_comes_with_gradient = true;
  bool loss_may_rise = false;
  // Whether every process receives the whole batch, as global row indices. The layer then
  // partitions the work itself, submits its part of the gradient, and computes the whole loss.
  bool shares_batches = false;
  Index units = 0;
  double work_per_row = 0;
  std::optional<Index> max_threads{};
  const void* object = nullptr;
  const std::type_info* type = nullptr;
};

// Whether each step totals its whole gradient, and then updates every weight. Sparse training
// otherwise visits only some rows of the weights, but the decay applies to all.
inline bool defers_updates(const Training& training, const Communicator* communicator,
                           bool is_sparse) {
  return communicator != nullptr || training.max_gradient_norm ||
         (training.weight_decay > 0 && is_sparse);
}

template <Real T>
struct NamedArrays {
  std::vector<std::string> names;
  std::vector<TrainedArray<T>> arrays;

  // Makes Update accumulate every array's gradient.
  void start_recording() const {
    for (const auto& array : arrays) {
      array.state->is_frozen = false;
      array.defer();
    }
  }
};

// A type-erased layer with its workspace, so that the training loop is compiled once for all
// layers.
template <Real T>
class Trainable {
 public:
  virtual ~Trainable() = default;

  virtual TrainingTraits get_traits() const = 0;
  virtual NamedArrays<T> get_arrays() = 0;
  virtual void describe_all(Fields& fields) = 0;

  // Allocates and initialises the parameters and their moments.
  virtual void restart(Random random) = 0;

  // Removes about `count` rows from `order`, and returns them.
  virtual std::vector<Index> hold_out(std::vector<Index>& order, Index count) const {
    std::vector<Index> held_out(order.end() - count, order.end());
    order.resize(order.size() - count);
    return held_out;
  }

  // Called before and after the steps on a range of `batches`.
  virtual void start_batches(const BatchList& batches, Range range, Random random) = 0;
  virtual void finish_batches(const BatchList& batches, Range range) = 0;

  virtual void evaluate(Step<T>& step, Block<T> largest_slopes) = 0;
  virtual void descend(Step<T>& step, const UpdateSettings& settings,
                       std::span<const TrainedArray<T>> arrays) = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
