#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "layerwise/backend/update.hpp"
#include "layerwise/kernels/stats/radix_sort.hpp"
#include "layerwise/layers/autoencoder/column_sampler.hpp"
#include "layerwise/layers/autoencoder/row_journal.hpp"
#include "layerwise/policies/losses.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// A sparse mini-batch for reconstruction sampling (Dauphin et al. 2011): every non-zero, and a
/// random sample of the zeros, importance-weighted so that the loss and gradient are unbiased.
/// Entries are grouped by column, so a step visits each affected weight row once.
template <Real T>
class SampledBatch {
  using V = Pack<T>;

 public:
  struct Entry {
    std::int32_t column;
    std::int32_t row;
    T input;   // the encoder's input, after noise
    T target;  // the decoder's target
    T weight;  // importance weight in the loss
    T decay;   // importance-weighted weight decay
  };

  /// The entries of one column.
  struct Group {
    Index column;
    Range entries;
    T decay;
    bool has_input;
  };

  explicit SampledBatch(Block<const T> column_means) : sampler_(column_means) {}

  /// Samples the entries. `make(column, value, draw)` returns a non-zero's input and target.
  void draw(Step<T>& step, double weight_decay,
            FunctionRef<std::array<T, 2>(Index, T, Draw<T>)> make) {
    const Random noise = step.random();
    const Random zeros = step.random();
    const Random decays = step.random();
    const auto& x = step.data().sparse();
    entries_.clear();
    for (Index r = 0; r < step.rows(); ++r) {
      const Index batch_index = step.part().in_batch(Cells<T>{.row = r}).row;
      add_row(x.row(step.batch()[r]), r, noise.fork(batch_index), zeros.fork(batch_index), make);
    }
    if (weight_decay > 0) {
      sampler_.draw(
          std::ssize(entries_), decays.uniform<double>(0), [&](Index column, double weight) {
            entries_.push_back({std::int32_t(column), 0, 0, 0, 0, T(weight_decay * weight)});
          });
    }
    group_by_column();
    // Over-allocate, so that later batches rarely reallocate.
    const int threads = step.backend().thread_count();
    if (slopes_.cols() < std::ssize(entries_) || partial_outputs_.rows() < threads) {
      partial_outputs_.resize(threads, 2 * std::ssize(entries_));
      slopes_.resize(1, partial_outputs_.cols());
    }
  }

  /// Computes hidden = inputs * weights.
  void up(const Step<T>& step, ConstBlock<T> weights, Block<T> hidden) const {
    step.backend().run_tasks([&](const Worker& worker) {
      const Range cols = Backend<T>::get_columns(worker, hidden.cols);
      fill(hidden.col_range(cols), 0);
      for (std::size_t g = 0; g < with_input_.size(); ++g) {
        const Group& group = with_input_[g];
        const T* ahead = weights.row(with_input_[std::min(g + 2, with_input_.size() - 1)].column);
        for (const Entry& entry : entries_of(group)) {
          if (entry.input == 0) continue;
          for_cells<T>({0, 1}, cols,
                       [=, w = weights.row(group.column), h = hidden.row(entry.row),
                        x = V(entry.input)](auto at) {
                         __builtin_prefetch(ahead + at.col);
                         at.store(h, at.load(h) + x * at.load(w));
                       });
        }
      }
    });
  }

  /// Decodes the entries and accumulates their loss; `loss(r, target)` returns its value and
  /// derivative. Then calls `after(worker, group)` on each column, while its weights are in cache.
  void down(Step<T>& step, ConstBlock<T> hidden, ConstBlock<T> weights, ConstBlock<T> bias,
            FunctionRef<LossTerms<V>(V, V)> loss,
            FunctionRef<void(const Worker&, const Group&)> after) {
    const int threads = step.backend().thread_count();
    const Index run = std::clamp<Index>(100'000 / hidden.cols * threads, 8, 256);
    Range scored;
    // Each task finishes the previous chunk and starts the next, so a chunk costs one fork-join.
    do {
      const Range chunk{scored.end, std::min<Index>(scored.end + run, std::ssize(groups_))};
      step.backend().run_tasks([&](const Worker& worker) {
        for (Index g = scored.begin; g < scored.end; ++g) after(worker, groups_[g]);
        decode(worker, chunk, hidden, weights, bias);
      });
      if (chunk.size() > 0)
        score(step, {groups_[chunk.begin].entries.begin, groups_[chunk.end - 1].entries.end}, loss);
      scored = chunk;
    } while (scored.size() > 0);
  }

  /// These two return functions that compute the terms of a weight row's gradient, summed over the
  /// batch.
  auto output_gradient(const Group& group, ConstBlock<T> hidden) const {
    return [=, entries = entries_of(group),
            slopes = slopes_.view().data + group.entries.begin](Cells<T> at) {
      V sum(0);
      for (std::size_t i = 0; i < entries.size(); ++i)
        sum += at.load(hidden.row(entries[i].row)) * slopes[i];
      return sum;
    };
  }

  auto input_gradient(const Group& group, ConstBlock<T> deltas) const {
    return [=, entries = entries_of(group)](Cells<T> at) {
      V sum(0);
      for (const Entry& entry : entries) sum += at.load(deltas.row(entry.row)) * entry.input;
      return sum;
    };
  }

  /// Adds one column's contribution to the back-propagated gradient `deltas`.
  void propagate(const Worker& worker, const Group& group, ConstBlock<T> weights,
                 Block<T> deltas) const {
    for (Index e = group.entries.begin; e < group.entries.end; ++e) {
      for_cells<T>(
          {0, 1}, Backend<T>::get_columns(worker, deltas.cols),
          [w = weights.row(group.column), to = deltas.row(entries_[e].row),
           slope = V(slopes_(0, e))](auto at) { at.store(to, at.load(to) + slope * at.load(w)); });
    }
  }

  /// Updates `worker`'s part of a column's weight row, given its gradient summed over `row_count`
  /// rows.
  static void train_row(const Worker& worker, const Update<T>& update, Index row_count,
                        Parameter<T>& weights, RowJournal<T>& journal, const Group& group,
                        auto gradient) {
    const Range cols = Backend<T>::get_columns(worker, weights.value.cols());
    if (cols.size() == 0 || weights.is_frozen) return;
    journal.save_row(weights, group.column, cols);
    update.apply(worker, weights, {group.column, group.column + 1}, cols,
                 [=, share = T{1} / T(row_count), decay = group.decay](Cells<T> at, V weight) {
                   return gradient(at) * share + weight * decay;
                 });
  }

  void train_bias(const Step<T>& step, const Update<T>& update, Parameter<T>& bias) const {
    if (!update.start_submission(bias)) return;
    const T* slopes = slopes_.view().data;
    step.backend().map_rows(std::ssize(groups_), [&](Range range) {
      for (const Group& group : groups().subspan(range.begin, range.size())) {
        const T sum =
            std::accumulate(slopes + group.entries.begin, slopes + group.entries.end, T{0});
        update.apply_tile(
            {bias, {0, 1}, {group.column, group.column + 1}, {&sum, 1, 1, 1}, 1 / T(step.rows())});
      }
    });
  }

  std::span<const Group> groups() const { return groups_; }

 private:
  void add_row(SparseRow<T> row, Index r, Random noise, Random zeros, auto& make) {
    for (Index i = 0; i < row.size; ++i) {
      const std::array<T, 2> made = make(row.columns[i], row.values[i], Draw<T>(noise, i));
      entries_.push_back({row.columns[i], std::int32_t(r), made[0], made[1], 1, 0});
    }
    Index next = 0;
    sampler_.draw(std::max<Index>(row.size, 1), zeros.uniform<double>(0),
                  [&](Index column, double weight) {
                    while (next < row.size && row.columns[next] < column) ++next;
                    if (next < row.size && row.columns[next] == column) return;
                    entries_.push_back({std::int32_t(column), std::int32_t(r), 0, 0, T(weight), 0});
                  });
  }

  void group_by_column() {
    sort_buffer_.resize(entries_.size());
    detail::radix_sort_by(std::span(entries_), sort_buffer_.data(),
                          [](const Entry& entry) { return std::uint32_t(entry.column); });
    groups_.clear();
    with_input_.clear();
    for (Index e = 0; e < std::ssize(entries_); ++e) {
      const Entry& entry = entries_[e];
      if (e == 0 || entry.column != groups_.back().column)
        groups_.push_back({entry.column, {e, e}, 0, false});
      Group& group = groups_.back();
      group.entries.end = e + 1;
      group.decay += entry.decay;
      group.has_input = group.has_input || entry.input != 0;
    }
    std::copy_if(groups_.begin(), groups_.end(), std::back_inserter(with_input_),
                 [](const Group& group) { return group.has_input; });
  }

  // A dot product that also prefetches the weight row `ahead`, since rows are accessed randomly.
  static T dot(const T* hidden, const T* weights, const T* ahead, Range cols) {
    V sum(0);
    for_cells<T>({0, 1}, cols, [=, &sum](auto at) {
      __builtin_prefetch(ahead + at.col);
      sum += at.load(hidden) * at.load(weights);
    });
    return sum_lanes<T>(sum);
  }

  // Computes `worker`'s part of the decoder's output for the entries of a range of groups.
  void decode(const Worker& worker, Range range, ConstBlock<T> hidden, ConstBlock<T> weights,
              ConstBlock<T> bias) {
    const Range cols = Backend<T>::get_columns(worker, hidden.cols);
    T* partial = partial_outputs_.view().row(worker.rank());
    for (Index g = range.begin; g < range.end; ++g) {
      const Group& group = groups_[g];
      const T* ahead = weights.row(groups_[std::min<Index>(g + 3, std::ssize(groups_) - 1)].column);
      for (Index e = group.entries.begin; e < group.entries.end; ++e) {
        partial[e] = dot(hidden.row(entries_[e].row), weights.row(group.column), ahead, cols) +
                     (worker.rank() == 0 ? bias(0, group.column) : 0);
      }
    }
  }

  // Accumulates the loss of a range of entries, and stores its derivatives.
  void score(Step<T>& step, Range range, FunctionRef<LossTerms<V>(V, V)> loss) {
    const int threads = step.backend().thread_count();
    T* slopes = slopes_.view().data;
    const double sum = sum_cells<T>({0, 1}, range, [&](Cells<T> at) {
      std::array<T, V::size> targets{};
      std::array<T, V::size> weights{};
      for (Index i = 0; i < at.count; ++i) {
        targets[i] = entries_[at.col + i].target;
        weights[i] = entries_[at.col + i].weight;
      }
      V r(0);
      for (int rank = 0; rank < threads; ++rank) r += at.load(partial_outputs_.view().row(rank));
      const auto terms = loss(r, V::load_unaligned(targets.data()));
      at.store(slopes, terms.slope * V::load_unaligned(weights.data()));
      return terms.value * V::load_unaligned(weights.data());
    });
    step.add_loss(sum);
  }

  std::span<const Entry> entries_of(const Group& group) const {
    return std::span(entries_).subspan(group.entries.begin, group.entries.size());
  }

  ColumnSampler sampler_;
  std::vector<Entry> entries_, sort_buffer_;
  std::vector<Group> groups_, with_input_;
  // One column per entry.
  Buffer<T> partial_outputs_;  // one row per thread
  Buffer<T> slopes_;           // derivative of the loss
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
