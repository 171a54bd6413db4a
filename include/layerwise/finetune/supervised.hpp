#pragma once

#include <optional>
#include <string>
#include <vector>

#include "layerwise/finetune/classes.hpp"
#include "layerwise/finetune/classifier_input.hpp"
#include "layerwise/finetune/tuned.hpp"
#include "layerwise/kernels/stats/hash.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The options of Classifier, MultiLabelClassifier and Regressor.
template <UpdateRule Rule>
struct ClassifierOptions {
  Index hidden = 0;  // ReLU units between the stack and the output
  LayerIndices frozen{};
  double dropout = 0;  // dropout probability on each hidden layer
  double weight_decay = 0;
  Training training{};
  Rule optimizer{};
  /// Whether networks train with batch statistics, and update their running averages. By default
  /// only untrained ones do, since a few labelled rows give poor statistics.
  std::optional<bool> batch_statistics{};

  void describe(Fields& fields) {
    fields.option("hidden", hidden, at_least(0).at_most(1 << 20));
    frozen.describe_as("frozen", fields);
    fields.option("dropout", dropout, at_least(0).below(1));
    fields.option("weight_decay", weight_decay, at_least(0));
    fields.part("training", training);
    fields.part("optimizer", optimizer);
    if (fields.has("batch_statistics", batch_statistics.has_value())) {
      fields.option("batch_statistics", batch_statistics);
    } else if (fields.loads()) {
      batch_statistics.reset();
    }
  }
};

namespace detail {

// The targets of one call with labels.
struct TrainingTargets {
  std::vector<Index> rows{};     // the labelled rows; the members below have an entry for each
  std::vector<Index> classes{};  // class indices, or else a coarse grouping of the values
  std::vector<double> values{};  // row-major, with NaN where missing; empty for a Classifier
};

// Base of the models that train a dense head and the stack below it on labelled rows. Besides
// `outputs` and `add_loss`, `Derived` defines:
//
//   read_targets(labels, row_count): returns the TrainingTargets; if unfitted, it learns their
//   coding describe_targets(fields): lists that coding finish_outputs(block): converts the head's
//   scores to predictions, in place
template <class Derived, class S, UpdateRule Rule, Index Fixed>
class SupervisedModel
    : public TunedModel<Derived, S, ClassifierOptions<Rule>, Fixed, Through::encoders> {
  using T = S::value_type;
  using Base = TunedModel<Derived, S, ClassifierOptions<Rule>, Fixed, Through::encoders>;

 public:
  using Base::Base;
  using Base::options;

  /// Trains from the pre-trained weights on the labelled rows of `x`. `labels` has an entry for
  /// each row. Throws InvalidInput for invalid rows or labels, or Diverged; the model is then
  /// unchanged.
  template <Input X, Labels Y, Observer... Observers>
  Derived& fit(const X& x, const Y& labels, Observers&&... observers) {
    RollbackLog::run_transaction([&](RollbackLog& rollback_log) {
      rollback_log.move_to_backup(self());
      this->forget();
      this->fit_rows(select_labelled_rows(x, labels), this->run_with(observers...));
    });
    return self();
  }

  /// Trains for one more epoch, or the first, whose labels must include every class.
  template <Input X, Labels Y, Observer... Observers>
  Derived& partial_fit(const X& x, const Y& labels, Observers&&... observers) {
    auto run = this->run_with(observers...);
    run.epochs = 1;
    RollbackLog::run_transaction([&](RollbackLog& rollback_log) {
      rollback_log.save_copy(self());
      this->continue_rows(select_labelled_rows(x, labels), run);
    });
    return self();
  }

  /// Returns the mean loss over the labelled rows, in inference mode.
  template <Input X, Labels Y>
  double loss(const X& x, const Y& labels) const {
    this->require_fitted();
    Derived copy = self();
    const auto rows = static_cast<SupervisedModel&>(copy).select_labelled_rows(x, labels);
    return static_cast<Base&>(copy).loss(rows);
  }

  /// Returns the training gradient on one batch, keyed as in `parameters()`.
  template <Input X, Labels Y>
  std::map<std::string, Matrix<T>> gradient(const X& x, const Y& labels) const {
    this->require_fitted();
    Derived copy = self();
    const auto rows = static_cast<SupervisedModel&>(copy).select_labelled_rows(x, labels);
    return static_cast<Base&>(copy).gradient(rows);
  }

  // Internal interface, called by the base classes.

  void learn(const Rows<T>& x, const Run& run) {
    require_labels(Derived::name(), targets_.classes, x.rows());
    Base::learn(x, run);
    targets_ = {};
  }

  void learn_more(const Rows<T>& x, const Run& run) {
    require_labels(Derived::name(), targets_.classes, x.rows());
    Base::learn_more(x, run);
    targets_ = {};
  }

  void encode(Block<const T> in, Block<T> out) const {
    this->infer({0, this->chain().modules.size()}, in, out);
    self().finish_outputs(out);
  }

  Rows<T> chain_input(const Rows<T>& x) const { return input_.shifted(Base::chain_input(x)); }

  ChainSettings get_chain_settings() const {
    return {.dropout = options().dropout, .batch_statistics = options().batch_statistics};
  }

  void calibrate_head(const Rows<T>& x, const NetworkBuilder<T>& builder) {
    constexpr Index sample_rows = 1024;
    input_ = {};
    head_map_.reset();
    // With batch statistics, the features in training differ from the stack's.
    if (!builder.is_plain && !builder.chain.batches_seen) {
      const auto sample = random_rows(x, sample_rows, Random());
      head_map_ = map_for_head(Rows<T>(materialize(this->pretrained().apply(sample))));
    }
    if (ClassifierInput<T>::can_apply_to(builder)) {
      input_ = {this->subgraph().rows(x), targets_.classes,
                builder.first_dense ? builder.first_dense->input_map : nullptr};
    }
  }

  void describe_fixed(Fields& fields) {
    input_.describe(fields, this->subgraph().cols());
    if (fields.has("head_offset", head_map_.has_value())) {
      if (!head_map_) head_map_.emplace();
      head_map_->describe(fields, "head", this->pretrained().outputs());
    } else if (fields.loads()) {
      head_map_.reset();
    }
    self().describe_targets(fields);
    // So that a checkpoint resumes only with the same labels.
    fields.learned("label_hash", label_hash_);
    Base::describe_fixed(fields);
  }

  void add_head(NetworkBuilder<T>& builder, Random random) const {
    const auto add_dense = [&](const char* name, Index units, Random noise) {
      const auto weights = builder.add_zero_dense(name, units).matrix;
      fill_normal(weights, noise, std::sqrt(2 / double(weights.rows + weights.cols)));
    };
    builder.begin_layer(head_map_ ? &*head_map_ : nullptr);
    if (options().hidden > 0) {
      add_dense("hidden", options().hidden, random.fork(1));
      builder.add(AnyActivation<T>(Rectifier{}));
      builder.begin_layer();
    }
    add_dense("output", self().outputs(), random.fork(0));
    input_.put_into(builder);
  }

  void finish_tuned_stack(const NetworkBuilder<T>& destination) const {
    if (destination.first_dense) input_.restore(*destination.first_dense);
  }

 protected:
  using Base::self;

  const TrainingTargets& targets() const { return targets_; }

  template <Input X>
  Matrix<T> compute_predictions(const X& x) const {
    return materialize(this->apply(this->checked_input(x, "the input")));
  }

  // Adds `row_loss(row, scores, deltas)` for each row of the batch. It gets the row's index among
  // the targets and its scores, and writes their gradient to `deltas`.
  static void add_row_losses(Step<T>& step, ParallelNetworkExecutor<T>& executor,
                             FunctionRef<double(Index, Block<const T>, T*)> row_loss) {
    const auto scores = executor.output();
    const auto deltas = executor.output_gradient();
    step.add_loss(step.backend().map(
        scores.rows, scores.cols, Partition::rows, [&](const Worker&, Range rows, Range) {
          double total = 0;
          for (Index r = rows.begin; r < rows.end; ++r)
            total += row_loss(step.batch()[r], scores.row_range({r, r + 1}), deltas.row(r));
          return total;
        }));
  }

 private:
  // Returns the labelled rows, and stores their targets.
  template <Input X, Labels Y>
  Rows<T> select_labelled_rows(const X& x, const Y& labels) {
    const auto rows = this->checked_input(x, "the input");
    targets_ = self().read_targets(labels, rows.rows());
    Hash hash;
    if (targets_.values.empty()) {
      hash.add(targets_.classes.data(), std::ssize(targets_.classes));
    } else {
      hash.add(targets_.values.data(), std::ssize(targets_.values));
    }
    label_hash_ = static_cast<Index>(hash.value() >> 1U);
    return subset(rows, targets_.rows);
  }

  ClassifierInput<T> input_;
  std::optional<ColumnMap<T>> head_map_;  // scales features of unknown magnitude
  TrainingTargets targets_;               // set only during a call with labels
  Index label_hash_ = 0;
};

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
