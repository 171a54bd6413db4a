#pragma once

#include <string>
#include <type_traits>

#include "layerwise/finetune/supervised.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Primary template, selected when the stack cannot be fine-tuned. It only reports the reason.
template <class S, UpdateRule Rule = Adam, Index Fixed = detail::lowest_tunable<S>()>
class Classifier : public detail::Untunable<S, Fixed> {
 public:
  explicit Classifier(std::type_identity_t<S> /*stack*/ = {},
                      const ClassifierOptions<Rule>& /*options*/ = {}) {}
};

/// A softmax classifier on a pre-trained Stack, AnyStack or Recipe, fine-tuned end to end on the
/// cross-entropy. Its labels are class ids, with -1 for an unlabelled row, or a one-hot matrix.
template <class S, UpdateRule Rule, Index Fixed>
  requires detail::TunableFrom<S, Fixed>
class Classifier<S, Rule, Fixed>
    : public detail::SupervisedModel<Classifier<S, Rule, Fixed>, S, Rule, Fixed> {
  using T = S::value_type;
  using Base = detail::SupervisedModel<Classifier, S, Rule, Fixed>;

 public:
  using Base::Base;

  static std::string name() { return Base::name_as("Classifier"); }
  Index outputs() const { return classes_.size(); }

  /// Returns the sorted class ids, which is the column order of `predict_probabilities`.
  const Vector<Index>& classes() const {
    this->require_fitted();
    return classes_.ids();
  }

  /// Returns class probabilities, with shape (rows, classes). Throws as Model::transform does.
  template <Input X>
  Matrix<T> predict_probabilities(const X& x) const {
    return this->compute_predictions(x);
  }

  /// Returns the most probable class id of each row.
  template <Input X>
  Vector<Index> predict(const X& x) const {
    const auto probabilities = predict_probabilities(x);
    return classes_.best(block_of(probabilities));
  }

  // Internal interface, called by the base classes.

  template <Labels Y>
  detail::TrainingTargets read_targets(const Y& labels, Index row_count) {
    const detail::SingleLabels given(labels, row_count);
    if (!this->fitted()) classes_ = {name(), given.ids};
    return {given.rows, classes_.positions(name(), given.ids)};
  }

  void describe_targets(Fields& fields) { classes_.describe(fields); }
  static void finish_outputs(Block<T> scores) { detail::softmax_rows(scores); }

  std::vector<Index> hold_out(std::vector<Index>& order, Index count) const {
    return detail::hold_out_by_class(order, count, this->targets().classes, outputs());
  }

  void add_loss(Step<T>& step, detail::ParallelNetworkExecutor<T>& executor) const {
    Base::add_row_losses(step, executor, [this](Index row, Block<const T> scores, T* deltas) {
      const Index target = this->targets().classes[row];
      const double cross_entropy = detail::softmax<T>(scores, deltas) - scores(0, target);
      deltas[target] -= 1;
      return cross_entropy;
    });
  }

 private:
  detail::ClassList classes_;
};

template <class S>
Classifier(S, ClassifierOptions<Adam> = {}) -> Classifier<S>;

}  // namespace layerwise::inline LAYERWISE_ABI
