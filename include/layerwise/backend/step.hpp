#pragma once

#include <string>
#include <utility>
#include <vector>

#include "layerwise/backend/backend.hpp"
#include "layerwise/backend/batch_part.hpp"
#include "layerwise/core/observer.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The position of a step in the training run.
struct StepPosition {
  Index index = 0;
  Index count = 0;
};

}  // namespace detail

/// The operations of one mini-batch step. The layer calls them from one thread, and each runs on
/// all threads and is complete when it returns.
///
/// A hidden block has one column per unit, and a visible block one per input. Hidden blocks and
/// weights are partitioned by column, so that each thread's weights stay in its cache.
template <Real T>
class Step {
 public:
  Step(detail::Backend<T>& backend, const Rows<T>& data, Selection batch, Random random,
       detail::BatchPart part = {}, detail::StepPosition position = {})
      : backend_(backend),
        data_(data),
        batch_(batch),
        random_(random),
        part_(part),
        position_(position) {}

  Index rows() const { return batch_.size(); }
  const Rows<T>& data() const { return data_; }
  Selection batch() const { return batch_; }
  detail::BatchPart part() const { return part_; }
  detail::Backend<T>& backend() const { return backend_; }

  /// Returns the number of earlier updates. In an evaluation it is `count()`, so that losses are
  /// comparable across a run.
  Index index() const { return position_.index; }

  /// Returns the planned number of updates.
  Index count() const { return position_.count; }

  /// Returns a new independent random stream.
  Random random() { return random_.fork(stream_count_++); }

  /// Copies the batch to `visible`.
  void load(Block<T> visible) const { backend_.load_batch(data_, batch_, visible); }

  /// Computes hidden = blend.scale * visible * weights + blend.keep * hidden.
  void up(ConstBlock<T> visible, ConstBlock<T> weights, Block<T> hidden, Blend blend = {}) const {
    backend_.gemm(hidden, visible, weights, detail::GemmPartition::columns, blend);
  }

  /// Computes visible = hidden * transpose(weights). The columns form `groups` equal groups, each
  /// partitioned like the units.
  void down(ConstBlock<T> hidden, ConstBlock<T> weights, Block<T> visible, Index groups = 1) const {
    backend_.gemm(visible, hidden, transposed(weights), detail::GemmPartition::inner, {}, groups);
  }

  /// Calls `visit` on each SIMD pack of a visible block. Any value that it returns is added to the
  /// loss.
  template <std::invocable<Cells<T>> Visit>
  void on_rows(ConstBlock<T> visible, Visit visit) const {
    map(visible, detail::Partition::rows, visit);
  }

  /// As `on_rows`, for a hidden block or weights. One thread visits a whole column, so `visit` may
  /// also accumulate into a one-row block.
  template <std::invocable<Cells<T>> Visit>
  void on_units(ConstBlock<T> hidden, Visit visit) const {
    map(hidden, detail::Partition::columns, visit);
  }

  /// For each unit, writes the sum of `term` over `row_count` rows to the one-row block `sums`.
  template <std::invocable<Cells<T>> Term>
  void sum_by_unit(Index row_count, Block<T> sums, Term term) const {
    backend_.map(row_count, sums.cols, detail::Partition::columns,
                 [&](const Worker&, Range row_range, Range cols) {
                   sum_columns<T>(row_range, cols, sums, term);
                   return 0.0;
                 });
  }

  /// Adds `value`, a sum over the batch's rows, to the loss.
  void add_loss(double value) const { loss_ += value; }
  double loss() const { return loss_; }

  /// Adds `value`, a sum over the batch's rows, to the term `name` that observers receive.
  void log_term(const std::string& name, double value) { terms_[name] += value; }
  const LossTermMap& terms() const { return terms_; }

 private:
  template <class Visit>
  void map(Block<const T> block, detail::Partition partition, Visit visit) const {
    backend_.invalidate(block);
    loss_ += backend_.map(block.rows, block.cols, partition,
                          [&](const Worker&, Range row_range, Range cols) {
                            if constexpr (std::is_void_v<std::invoke_result_t<Visit, Cells<T>>>) {
                              for_cells<T>(row_range, cols, visit);
                              return 0.0;
                            } else {
                              return sum_cells<T>(row_range, cols, visit);
                            }
                          });
  }

  detail::Backend<T>& backend_;
  const Rows<T>& data_;
  Selection batch_;
  Random random_;
  detail::BatchPart part_;
  detail::StepPosition position_;
  Index stream_count_ = 0;
  mutable double loss_ = 0;
  LossTermMap terms_;
};

namespace detail {

// For dead-unit detection without derivatives: raises each entry of the one-row block `largest` to
// that column's variation across the rows of `features`.
template <Real T>
void record_column_ranges(const Step<T>& step, ConstBlock<T> features, Block<T> largest) {
  step.on_units(features, [=](Cells<T> at) {
    at.store(largest.data,
             math::max(at.column(largest), math::abs(at(features) - at.column(features))));
  });
}

/// Runs `job` as one Step of `count` rows with no input data, such as free-running chains. Each row
/// costs `work` multiply-adds per pass, partitioned over `units`.
template <Real T>
void run_one_step(Index count, Index units, double work, Random random,
                  FunctionRef<void(Step<T>&)> job) {
  const Rows<T> no_rows(Block<const T>{});
  Backend<T> backend(team_size(work * double(count), divide_up(units, 32)));
  Step<T> step(backend, no_rows, Range{0, count}, random);
  backend.run_with_threads([&] { job(step); });
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
