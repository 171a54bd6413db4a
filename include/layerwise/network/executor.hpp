#pragma once

#include <bit>
#include <span>

#include "layerwise/core/communicator.hpp"
#include "layerwise/core/function_ref.hpp"
#include "layerwise/network/chain.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Settings shared by all threads and processes that work on one batch. See Pass for the flags.
struct BatchContext {
  Index rows = 0;
  Random noise{};
  bool training = true;
  bool keeps_averages = false;
  bool bfloat16 = false;
  const Communicator* communicator = nullptr;  // non-null in distributed training
};

// Executes the forward and backward passes of a ModuleChain on one thread's rows.
//
// Micro-batches pass through a whole segment of stages, so that a convolution's output is pooled
// while it is in cache. Only the values needed later are stored for all rows. A segment ends at a
// stage that needs batch statistics, or whose weights favour another micro-batch size.
template <Real T>
class NetworkExecutor {
 public:
  // The first and last values, and those listed in `retained_values`, are readable after `forward`.
  // Their gradients are readable after `backward`.
  NetworkExecutor(const ModuleChain<T>& chain, bool training,
                  const std::vector<Index>& retained_values = {}, bool needs_input_gradient = false)
      : chain_(chain),
        training_(training),
        needs_slope_(chain.slopes_needed(needs_input_gradient)),
        values_(chain.size() + 1),
        slopes_(values_.size()) {
    for (Index i = 0; i < chain.size(); ++i) {
      passes_.push_back({.plan = chain[i].plan, .wants_in_gradient = needs_slope_[i]});
      values_[i].stores_all_rows |=
          starts_forward(i) || (training && chain[i].plan.backward_reads_input);
      slopes_[i].stores_all_rows |= ends_backward(i);
      if (const auto skip = chain[i].skip)
        values_[skip->value].stores_all_rows = slopes_[i + 1].stores_all_rows = true;
    }
    values_.front().stores_all_rows = values_.back().stores_all_rows =
        slopes_.back().stores_all_rows = true;
    for (const Index value : retained_values)
      values_[value].stores_all_rows = slopes_[value].stores_all_rows = true;
    notes_.resize(chain.size(), {.stores_all_rows = true});
    gradients_.resize(training ? chain.arrays().size() : 0);
    for (Index i = 0; i < chain.size(); ++i) find_arrays(i);
  }

  // Sets the row count for the next pass. The caller then writes the input to `value`.
  void start(Index rows) { rows_ = rows; }

  // Sets the batch, and the index in it of this executor's first row. In training, call it before
  // each `forward`.
  void join(const BatchContext& batch, Index first_row = 0) {
    batch_ = batch;
    first_row_ = first_row;
    for (Index i = 0; i < chain_.size(); ++i) prepare(i);
  }

  Pass<T>& pass(Index i) { return passes_[i]; }
  bool needs_slope(Index i) const { return needs_slope_[i]; }

  Block<T> value(Index i) { return part(values_[i], chain_.shape(i).size(), {0, rows_}); }

  // Returns the gradient of the loss with respect to value `i`. The caller fills the one where
  // `backward` starts.
  Block<T> slope(Index i) { return slope(i, {0, rows_}); }

  // Returns the gradient of parameter `array`, summed over this thread's rows.
  Block<const T> gradient(std::size_t array) const { return gradients_[array].view(); }

  // These two run `stages` when this executor has the whole batch.
  void forward(Range stages) {
    for_each_forward_segment(stages, [&](Range segment) { run_forward(segment); });
  }

  void backward(Range stages) {
    clear_gradients(stages);
    for_each_backward_segment(stages, [&](Range segment) { run_backward(segment); });
  }

  // The members below are the steps of those two. Executors that share a batch total their passes'
  // sums between segments.

  void for_each_forward_segment(Range stages, FunctionRef<void(Range)> visit) const {
    if (stages.size() > 0 && gathers(stages.begin)) visit({stages.begin, stages.begin});
    for (Index begin = stages.begin, end = begin; begin < stages.end; begin = end) {
      for (++end; end < stages.end && !starts_forward(end);) ++end;
      visit({begin, end});
    }
  }

  void for_each_backward_segment(Range stages, FunctionRef<void(Range)> visit) const {
    if (gathers(stages.end - 1)) visit({stages.end, stages.end});
    for (Index end = stages.end, begin = end; end > stages.begin; end = begin) {
      for (--begin; begin > stages.begin && !ends_backward(begin);) --begin;
      visit({begin, end});
    }
  }

  // Whether running `segment` accumulates the `sums` of the stage after it.
  bool gathers_after(Range segment) const {
    return gathers(segment.end) && passes_[segment.end].training;
  }

  // Whether running `segment` backward accumulates the `back_sums` of the stage before it.
  bool gathers_before(Range segment) const {
    return gathers(segment.begin - 1) && needs_slope_[segment.begin];
  }

  void run_forward(Range segment) {
    for_each_chunk({0, rows_}, get_micro_batch_size(segment), [&](Range rows) {
      for (Index i = segment.begin; i < segment.end; ++i) step_forward(i, rows);
      if (gathers_after(segment)) chain_[segment.end].gather(pass_on(segment.end, rows));
    });
  }

  void run_backward(Range segment) {
    const Index below = segment.begin - 1;
    for_each_chunk({0, rows_}, get_micro_batch_size(segment), [&](Range rows) {
      for (Index i = segment.end - 1; i >= segment.begin; --i) step_back(i, rows);
      if (gathers_before(segment)) chain_[below].gather_back(pass_back_on(below, rows));
    });
  }

  void clear_gradients(Range stages) {
    for (Index i = stages.begin; i < stages.end; ++i) {
      auto& pass = passes_[i];
      pass.gradients.clear();
      for (const auto& array : pass.arrays) {
        auto& gradient = gradients_[chain_[i].first_array + pass.gradients.size()];
        fill(pass.gradients.emplace_back(gradient.resize(array.rows, array.cols)), 0);
      }
    }
  }

 private:
  struct Store {
    Buffer<T> numbers{};
    bool stores_all_rows = false;
  };

  bool gathers(Index i) const { return i >= 0 && i < chain_.size() && chain_[i].gather; }
  bool has_arrays(Index i) const { return !chain_[i].plan.arrays.empty(); }
  bool starts_forward(Index i) const { return gathers(i) || (has_arrays(i) && !gathers(i - 1)); }
  bool ends_backward(Index i) const { return gathers(i - 1) || (has_arrays(i) && !gathers(i)); }

  Block<T> part(Store& store, Index width, Range rows) const {
    T* data = store.numbers.resize(1, (store.stores_all_rows ? rows_ : rows.size()) * width).data;
    return {data + (store.stores_all_rows ? rows.begin * width : 0), rows.size(), width, width};
  }

  Block<T> slope(Index i, Range rows) { return part(slopes_[i], chain_.shape(i).size(), rows); }

  // Returns the micro-batch size: activations fit in cache, and weight loads are amortised.
  Index get_micro_batch_size(Range stages) const {
    Index element_budget = 100'000;
    Index widest = chain_.shape(stages.begin).size();
    for (Index i = stages.begin; i < stages.end; ++i) {
      widest = std::max(widest, chain_.shape(i + 1).size());
      for (const auto& array : passes_[i].arrays)
        element_budget = std::max(element_budget, 2 * array.rows * array.cols);
    }
    return Index(std::bit_floor(std::size_t(std::max<Index>(element_budget / widest, 1))));
  }

  void find_arrays(Index i) {
    auto& pass = passes_[i];
    pass.arrays.resize(pass.plan.arrays.size());
    for (std::size_t a = 0; a < pass.arrays.size(); ++a) {
      pass.arrays[a] = chain_.arrays()[chain_[i].first_array + a].parameter.view();
    }
  }

  void prepare(Index i) {
    find_arrays(i);
    auto& pass = passes_[i];
    ++pass.version;
    pass.sums.assign(pass.plan.sums, 0);
    pass.back_sums.assign(pass.plan.sums, 0);
    pass.training = batch_.training;
    pass.keeps_averages = batch_.keeps_averages || chain_[i].keeps_averages;
    pass.bfloat16 = batch_.bfloat16;
    pass.batch_rows = batch_.rows;
    pass.batch_noise = batch_.noise.fork(i);
  }

  Pass<T>& pass_on(Index i, Range rows) {
    auto& pass = passes_[i];
    pass.first_row = first_row_ + rows.begin;
    pass.in = part(values_[i], pass.plan.in.size(), rows);
    if (training_) pass.notes = part(notes_[i], pass.plan.notes, rows);
    return pass;
  }

  Pass<T>& pass_back_on(Index i, Range rows) {
    passes_[i].out_gradient = slope(i + 1, rows);
    return pass_on(i, rows);
  }

  // Adds `from` to `to`, over the columns that both have.
  static void add(Block<const T> from, Block<T> to) {
    for_cells<T>({0, to.rows}, {0, std::min(from.cols, to.cols)},
                 [=](Cells<T> at) { at.store(to, at(to) + at(from)); });
  }

  void step_forward(Index i, Range rows) {
    auto& pass = pass_on(i, rows);
    pass.out = part(values_[i + 1], pass.plan.out.size(), rows);
    chain_[i].forward(pass);
    if (const auto skip = chain_[i].skip) {
      add(value(skip->value).row_range(rows).col_range(skip->columns), pass.out);
    }
  }

  void step_back(Index i, Range rows) {
    if (!needs_slope_[i] && !needs_slope_[i + 1]) return;
    auto& pass = pass_back_on(i, rows);
    pass.in_gradient = slope(i, rows);
    needs_slope_[i + 1] ? chain_[i].backward(pass) : fill(pass.in_gradient, 0);
    for (Index later = i; needs_slope_[i] && later < chain_.size(); ++later) {
      const auto& skip = chain_[later].skip;
      if (!skip || skip->value != i) continue;
      add(slope(later + 1, rows), pass.in_gradient.col_range(skip->columns));
    }
  }

  const ModuleChain<T>& chain_;
  bool training_;
  std::vector<bool> needs_slope_;
  BatchContext batch_;
  Index first_row_ = 0;
  Index rows_ = 0;
  std::vector<Store> values_;
  std::vector<Store> slopes_;  // gradient of the loss with respect to each value
  std::vector<Store> notes_;
  std::vector<Pass<T>> passes_;
  std::vector<Buffer<T>> gradients_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
