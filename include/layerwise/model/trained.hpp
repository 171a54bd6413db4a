#pragma once

#include <map>
#include <numeric>
#include <string>

#include "layerwise/model/base.hpp"
#include "layerwise/model/training/descent.hpp"
#include "layerwise/model/training/layer_trainable.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Base of a layer that is trained by gradient descent. `Options` has `training` and `optimizer`.
/// Besides the members of Descendable, `Derived` defines:
///
///   calibrate(rows): closed-form estimates, before training
///   initialize(random): initial values of the parameters, which are allocated and zero
///   for_each_parameter(visit): calls visit(name, Parameter&, shape) on each
///   describe_fixed(fields): lists the learned fields that are not Parameters
template <class Derived, class Options, Real T>
class TrainedLayer : public LayerWithOptions<Derived, Options, T> {
  using Rule = decltype(Options::optimizer);
  using State = ParameterState<T>;
  using Shape = Fields::Shape;

 public:
  using LayerWithOptions<Derived, Options, T>::LayerWithOptions;

  /// Whether `descend` accumulates the loss. If not, a sample of rows is evaluated after each
  /// epoch.
  static constexpr bool loss_comes_with_gradient = true;
  /// Relative tolerance by which the final loss may exceed the initial loss, since both are
  /// estimated on a sample.
  static constexpr double loss_slack = 0.001;

  // No-op defaults.
  void calibrate(const Rows<T>& /*x*/) {}
  void describe_fixed(Fields& /*fields*/) {}

  /// Returns the initial learning rate, whether given or found by search.
  double rate() const { return state_.rate; }
  Index epochs_trained() const { return state_.epoch; }
  Index steps_trained() const { return state_.updates; }

  /// Returns the mean loss per row over the last epoch.
  double training_loss() const { return state_.loss; }

  /// Returns the mean loss per row of `x`, including penalties, with a fixed noise seed. Throws as
  /// `transform` does.
  template <Input X>
  double loss(const X& x) const {
    // Densify, so that the loss of sparse rows is exact and not sampled.
    const auto input_rows = this->fitting_input(x);
    const auto read = [&](auto selection, auto out) { input_rows.read(selection, out); };
    const auto rows =
        input_rows.is_sparse() ? Rows<T>(input_rows.rows(), input_rows.cols(), read) : input_rows;
    auto trainable = make_trainable(this->mutable_self(), rows);
    return make_trainer(trainable, rows).compute_loss(state_.updates);
  }

  /// Returns the training gradient on the batch `x`, keyed as in `parameters()`. `draw` selects the
  /// noise; 0 is the noise of `loss`. Throws InvalidInput if `x` has more than `training.batch`
  /// rows.
  template <Input X>
  std::map<std::string, Matrix<T>> gradient(const X& x, Index draw = 0) const {
    const auto rows = this->fitting_input(x);
    const auto& training = this->options().training;
    if (rows.rows() > training.batch) {
      throw InvalidInput(self().name(), ": a gradient takes one batch of at most ", training.batch,
                         " rows; got ", rows.rows());
    }
    Derived copy = self();
    auto trainable = make_trainable(copy, rows);
    return make_trainer(trainable, rows).compute_gradient(state_.updates, draw);
  }

  void learn(const Rows<T>& x, const Run& run) {
    if (run.epochs && x.all_rows() == 1) {
      throw InvalidInput(self().name(),
                         ": the first partial_fit estimates the input scaling, which requires at "
                         "least 2 rows; got 1 row");
    }
    state_ = {};
    self().calibrate(x);
    auto trainable = make_trainable(self(), x);
    make_trainer(trainable, x).fit(state_, run);
  }

  void learn_more(const Rows<T>& x, const Run& run) {
    auto trainable = make_trainable(self(), x);
    make_trainer(trainable, x).resume(state_, run);
  }

  void describe(Fields& fields) {
    fields.part("descent", state_);
    self().describe_fixed(fields);
    self().for_each_array(
        [&](const char* name, auto& values, State& array_state, const Shape& shape) {
          fields.parameter(name, values, shape);
          if (fields.loads()) array_state.moments.resize(Rule::moments);
          for (std::size_t m = 0; m != Rule::moments; ++m) {
            fields.state(text("optimizer.", name, '.', m), array_state.moments[m], shape);
          }
          if (state_.best_epoch > 0) fields.state(text("best.", name), array_state.best, shape);
        });
  }

  // Internal interface, called by the training loop.

  double highest_rate() const { return Rule::highest_rate; }

  /// Calls visit(name, values, state, shape) on each trained array.
  void for_each_array(auto&& visit) {
    self().for_each_parameter([&](const char* name, Parameter<T>& parameter, const Shape& shape) {
      visit(name, parameter.value, parameter, shape);
    });
  }

  detail::NamedArrays<T> get_named_arrays() {
    detail::NamedArrays<T> named;
    self().for_each_array([&](const char* name, auto& values, State& array_state, const Shape&) {
      named.names.emplace_back(name);
      named.arrays.emplace_back(detail::block_in(values), array_state);
    });
    return named;
  }

  void restart(Random random) {
    self().for_each_array([](const char*, auto& values, State&, const Shape& shape) {
      if constexpr (std::same_as<decltype(values), Buffer<T>&>) {
        values.resize(shape.size() == 2 ? shape[0] : 1, shape.back());
      } else {
        detail::resize(values, shape);
      }
    });
    for (const auto& array : get_named_arrays().arrays) array.reset(Rule::moments);
    self().start_parameters(random);
  }

  void start_parameters(Random random) { self().initialize(random); }

 protected:
  using Model<Derived, T>::self;

 private:
  static auto make_trainable(Derived& layer, const Rows<T>& x) {
    return detail::LayerTrainable<Derived, Rule, T>(layer, x);
  }

  detail::Trainer<T> make_trainer(detail::Trainable<T>& trainable, const Rows<T>& x) const {
    return {trainable, this->options().training, x};
  }

  detail::DescentState state_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
