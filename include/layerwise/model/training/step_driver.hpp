#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "layerwise/model/training/trainable.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The result of evaluating a model on some rows.
struct Evaluation {
  double loss = 0;  // mean per row
  double dead = 0;  // fraction of units with a near-zero derivative on every row
};

// Runs a layer's steps on the backend. A step allocates no memory.
template <Real T>
class StepDriver {
 public:
  StepDriver(Trainable<T>& model, const Rows<T>& x, const Training& training, Precision precision)
      : model_(model),
        traits_(model.get_traits()),
        x_(x),
        training_(training),
        batch_(std::min(training.batch, x.all_rows())),
        // Reading the weights once per step costs about as much as 8 more rows.
        work_per_step_(traits_.work_per_row * double(batch_ + 8)),
        backend_(team_size(work_per_step_, get_max_threads())) {
    // So that all processes report at the same steps.
    x.shard().largest(std::span(&work_per_step_, 1));
    backend_.set_precision(precision, batch_, traits_.work_per_row);
  }

  const TrainingTraits& traits() const { return traits_; }

  // Returns the number of steps that take a few tens of milliseconds.
  Index get_report_interval() const { return 1 + Index(1e10 / (work_per_step_ + 1e5)); }

  // Makes one update for each of a range of `batches`, the first of which is at `first`. Update n
  // uses the learning rate `get_rate(n)` and the noise `random.fork(n)`. Returns the loss summed
  // over their rows.
  double train(const BatchList& batches, Range range, Random random, StepPosition first,
               FunctionRef<double(Index)> get_rate) {
    const auto named = model_.get_arrays();
    mark_frozen(named);
    const bool defers = defers_updates(training_, x_.shard().communicator, x_.is_sparse());
    for (const auto& array : named.arrays) {
      if (defers && array.trains()) array.defer();
    }
    model_.start_batches(batches, range, random.fork(first.index).fork(0));
    const auto locate_step = [&](Index i) {
      return std::pair{random.fork(first.index + i), StepPosition{first.index + i, first.count}};
    };
    const double loss =
        run_steps(batches, range, locate_step, [&](Step<T>& step, StepRecord& record) {
          record.rate = get_rate(step.index());
          model_.descend(step,
                         {.rate = record.rate,
                          .count = step.index() + 1,
                          .weight_decay = training_.weight_decay,
                          .max_gradient_norm = training_.max_gradient_norm},
                         named.arrays);
        });
    model_.finish_batches(batches, range);
    for (const auto& array : named.arrays) array.state->gradient = std::vector<T>();
    return loss;
  }

  // Leaves the gradient of one batch in each array's state, and updates no parameter.
  void record_gradient(const BatchList& batches, Random random, StepPosition position) {
    const auto named = model_.get_arrays();
    named.start_recording();
    model_.start_batches(batches, {0, 1}, random.fork(0));
    run_steps(
        batches, {0, 1}, [&](Index) { return std::pair{random, position}; },
        [&](Step<T>& step, StepRecord&) {
          model_.descend(step, {.only_records = true}, named.arrays);
        });
  }

  // Does not modify the model. The same `random` gives the same noise.
  Evaluation evaluate(std::span<const Index> rows, Random random, StepPosition position) {
    const BatchList batches(rows, batch_);
    Buffer<T> slopes(1, traits_.units, 0);
    const double loss = run_steps(
        batches, {0, batches.count()}, [&](Index i) { return std::pair{random.fork(i), position}; },
        [&](Step<T>& step, StepRecord&) {
          if (step.rows() > 0) model_.evaluate(step, slopes.view());
        });
    const std::span<T> largest(slopes.view().data, traits_.units);
    x_.shard().largest(largest);
    const auto dead = std::ranges::count_if(largest, [](T slope) { return slope < 1e-5; });
    return {loss / double(batches.rows()), double(dead) / double(traits_.units)};
  }

  // Returns the steps of the last call.
  std::vector<StepRecord>& records() { return records_; }

 private:
  // Hardware prefetching reads into the next thread's weight columns. If a step uses each weight
  // for few rows, only wide slices outweigh that false sharing.
  Index get_max_threads() const {
    const bool is_dense = traits_.work_per_row >= double(x_.cols()) * double(traits_.units);
    return traits_.max_threads.value_or(is_dense && batch_ >= 16 ? divide_up(traits_.units, 32)
                                                                 : traits_.units / 384);
  }

  void mark_frozen(const NamedArrays<T>& named) const {
    for (const auto& array : named.arrays) array.state->is_frozen = false;
    for (const auto& prefix : training_.frozen) {
      std::string known;
      bool matches = false;
      for (std::size_t a = 0; a < named.names.size(); ++a) {
        known += (a > 0 ? ", " : "") + named.names[a];
        if (!(named.names[a] + '.').starts_with(prefix + '.')) continue;
        matches = named.arrays[a].state->is_frozen = true;
      }
      if (matches) continue;
      throw InvalidOption(traits_.name, ": training.frozen has '", prefix,
                          "', which names no parameter or module; the parameters are: ", known);
    }
  }

  // `locate_step(i)` returns the noise and the position of step i of this call.
  double run_steps(const BatchList& batches, Range range,
                   FunctionRef<std::pair<Random, StepPosition>(Index)> locate_step,
                   FunctionRef<void(Step<T>&, StepRecord&)> job) {
    records_.assign(range.size(), {});
    losses_.resize(range.size());
    backend_.run_with_threads([&] {
      for (Index i = 0; i < range.size(); ++i) {
        const Selection batch = batches[range.begin + i];
        const Selection rows =
            traits_.shares_batches ? splitter_.whole(x_, batch) : splitter_.split(x_, batch);
        const auto [noise, position] = locate_step(i);
        Step<T> step(backend_, x_, rows, noise, splitter_.part(), position);
        job(step, records_[i]);
        losses_[i] = step.loss();
        records_[i].index = position.index;
        for (const auto& [name, sum] : step.terms())
          records_[i].terms[name] = sum / double(rows.size());
      }
    });
    const Communicator* communicator = x_.shard().communicator;
    if (communicator != nullptr) communicator->sum(losses_);
    const int copies = traits_.shares_batches && communicator != nullptr ? communicator->size() : 1;
    double total = 0;
    for (Index i = 0; i < range.size(); ++i) {
      total += losses_[i] / copies;
      records_[i].loss = losses_[i] / copies / double(batches[range.begin + i].size());
    }
    return total;
  }

  Trainable<T>& model_;
  TrainingTraits traits_;
  const Rows<T>& x_;
  const Training& training_;
  Index batch_;
  double work_per_step_;
  Backend<T> backend_;
  BatchSplitter splitter_;
  std::vector<StepRecord> records_;
  std::vector<double> losses_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
