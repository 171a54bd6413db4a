#pragma once

#include <string>
#include <type_traits>

#include "layerwise/finetune/target_matrix.hpp"
#include "layerwise/policies/losses.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Primary template, selected when the stack cannot be fine-tuned. It only reports the reason.
template <class S, UpdateRule Rule = Adam, Index Fixed = detail::lowest_tunable<S>()>
class MultiLabelClassifier : public detail::Untunable<S, Fixed> {
 public:
  explicit MultiLabelClassifier(std::type_identity_t<S> /*stack*/ = {},
                                const ClassifierOptions<Rule>& /*options*/ = {}) {}
};

/// One sigmoid per label on a Stack, AnyStack or Recipe, fine-tuned end to end on the binary
/// cross-entropy. Its labels have shape (rows, labels), and are 0, 1, or -1 where missing.
template <class S, UpdateRule Rule, Index Fixed>
  requires detail::TunableFrom<S, Fixed>
class MultiLabelClassifier<S, Rule, Fixed>
    : public detail::SupervisedModel<MultiLabelClassifier<S, Rule, Fixed>, S, Rule, Fixed> {
  using T = S::value_type;
  using Base = detail::SupervisedModel<MultiLabelClassifier, S, Rule, Fixed>;

 public:
  using Base::Base;

  static std::string name() { return Base::name_as("MultiLabelClassifier"); }
  Index outputs() const { return label_count_; }

  /// Returns each label's probability, with shape (rows, labels). Throws as Model::transform does.
  template <Input X>
  Matrix<T> predict_probabilities(const X& x) const {
    return this->compute_predictions(x);
  }

  /// Returns 1 where a label's probability exceeds 0.5, and 0 elsewhere.
  template <Input X>
  Matrix<int> predict(const X& x) const {
    const auto probabilities = predict_probabilities(x);
    auto labels = empty_matrix<int>(block_of(probabilities).rows, label_count_);
    std::ranges::transform(probabilities.storage(), labels.data(),
                           [](T probability) { return int(probability > T(0.5)); });
    return labels;
  }

  // Internal interface, called by the base classes.

  template <Labels Y>
  detail::TrainingTargets read_targets(const Y& labels, Index row_count) {
    detail::TargetMatrix given(labels, row_count);
    if (!this->fitted()) label_count_ = given.cols();
    given.check_cols(name(), label_count_);
    for (Index r = 0; r < given.rows(); ++r) {
      for (Index c = 0; c < given.cols(); ++c) {
        double& value = given.at(r, c);
        if (value != 0 && value != 1 && value != -1) {
          throw InvalidInput("the label matrix has ", value, " at row ", r, ", column ", c,
                             "; allowed: 0, 1, and -1 if it is missing");
        }
        if (value == -1) value = NAN;
      }
    }
    return given.select_labelled();
  }

  void describe_targets(Fields& fields) { fields.learned("label_count", label_count_, any_width); }

  static void finish_outputs(Block<T> scores) {
    for_cells(scores, [=](Cells<T> at) { at.store(scores, math::sigmoid(at(scores))); });
  }

  void add_loss(Step<T>& step, detail::ParallelNetworkExecutor<T>& executor) const {
    Base::add_row_losses(step, executor, [this](Index row, Block<const T> scores, T* deltas) {
      return detail::sum_value_losses(this->targets(), row, scores, deltas,
                                      [](double score, double target) {
                                        const auto terms = CrossEntropy::terms(score, target);
                                        return std::pair{terms.value, terms.slope};
                                      });
    });
  }

 private:
  Index label_count_ = 0;
};

template <class S>
MultiLabelClassifier(S, ClassifierOptions<Adam> = {}) -> MultiLabelClassifier<S>;

}  // namespace layerwise::inline LAYERWISE_ABI
