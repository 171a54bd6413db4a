#pragma once

#include <string>
#include <type_traits>

#include "layerwise/finetune/target_matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Primary template, selected when the stack cannot be fine-tuned. It only reports the reason.
template <class S, UpdateRule Rule = Adam, Index Fixed = detail::lowest_tunable<S>()>
class Regressor : public detail::Untunable<S, Fixed> {
 public:
  explicit Regressor(std::type_identity_t<S> /*stack*/ = {},
                     const ClassifierOptions<Rule>& /*options*/ = {}) {}
};

/// A regression head on a Stack, AnyStack or Recipe, fine-tuned end to end on the squared error of
/// the standardised targets. These have shape (rows) or (rows, outputs), with NaN where missing.
template <class S, UpdateRule Rule, Index Fixed>
  requires detail::TunableFrom<S, Fixed>
class Regressor<S, Rule, Fixed>
    : public detail::SupervisedModel<Regressor<S, Rule, Fixed>, S, Rule, Fixed> {
  using T = S::value_type;
  using Base = detail::SupervisedModel<Regressor, S, Rule, Fixed>;

 public:
  using Base::Base;

  static std::string name() { return Base::name_as("Regressor"); }
  Index outputs() const { return std::ssize(means_); }

  /// Returns predictions in the targets' units, with shape (rows, outputs). Throws as
  /// Model::transform does.
  template <Input X>
  Matrix<T> predict(const X& x) const {
    return this->compute_predictions(x);
  }

  // Internal interface, called by the base classes.

  template <Labels Y>
  detail::TrainingTargets read_targets(const Y& labels, Index row_count) {
    return standardize({labels, row_count});
  }

  void describe_targets(Fields& fields) {
    Index count = outputs();
    fields.learned("target_count", count, any_width);
    fields.state("target_means", means_, {count});
    fields.state("target_deviations", deviations_, {count});
  }

  void finish_outputs(Block<T> scores) const {
    for (Index r = 0; r < scores.rows; ++r) {
      for (Index c = 0; c < scores.cols; ++c)
        scores(r, c) = T(means_[c] + deviations_[c] * scores(r, c));
    }
  }

  void add_loss(Step<T>& step, detail::ParallelNetworkExecutor<T>& executor) const {
    Base::add_row_losses(step, executor, [this](Index row, Block<const T> scores, T* deltas) {
      return detail::sum_value_losses(
          this->targets(), row, scores, deltas, [](double score, double target) {
            return std::pair{(score - target) * (score - target), 2 * (score - target)};
          });
    });
  }

 private:
  detail::TrainingTargets standardize(detail::TargetMatrix given) {
    if (!this->fitted()) means_ = deviations_ = filled_vector(given.cols(), 0.0);
    given.check_cols(name(), outputs());
    for (Index c = 0; c < given.cols(); ++c) {
      if (!this->fitted()) estimate_moments(given, c);
      for (Index r = 0; r < given.rows(); ++r) {
        double& value = given.at(r, c);
        if (std::isinf(value)) {
          throw InvalidInput("the target at row ", r, ", column ", c, " is ", value,
                             "; allowed: a finite number, or NaN if it is missing");
        }
        value = (value - means_[c]) / deviations_[c];
      }
    }
    return given.select_labelled();
  }

  // Welford's (1962) update, over the finite values of column `c`.
  void estimate_moments(detail::TargetMatrix& given, Index c) {
    double count = 0;
    double squares = 0;
    for (Index r = 0; r < given.rows(); ++r) {
      if (!std::isfinite(given.at(r, c))) continue;
      const double difference = given.at(r, c) - means_[c];
      means_[c] += difference / ++count;
      squares += difference * (given.at(r, c) - means_[c]);
    }
    if (count == 0) throw InvalidInput("column ", c, " of the targets has no finite value");
    deviations_[c] = squares > 0 ? std::sqrt(squares / count) : 1;
  }

  Vector<double> means_ = filled_vector(0, 0.0);
  Vector<double> deviations_ = means_;
};

template <class S>
Regressor(S, ClassifierOptions<Adam> = {}) -> Regressor<S>;

}  // namespace layerwise::inline LAYERWISE_ABI
