#pragma once

#include <limits>
#include <string>
#include <vector>

#include "layerwise/model/model.hpp"
#include "layerwise/model/routing.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

template <class E>
concept TargetOrObserver = Input<E> || Observer<E> || Labels<E>;  // the last only to report it

}  // namespace detail

/// CRTP base of a sequence of layers, which decides the data set that trains each. `Derived` stores
/// the layers, and visits them in order in `for_each_layer(visit)`.
template <class Derived, Real T>
class Sequence : public Model<Derived, T> {
  using InputState = detail::InputState;
  using TrainingPass = detail::TrainingPass;

 public:
  static constexpr bool is_composite = true;

  /// Trains the layers below the first transductive one on `source`, of shape (rows, inputs).
  /// `extras` are observers and target sets; with targets, it also calls `adapt` on them. Returns
  /// the stack. Throws as Model::fit does, and InvalidInput if a target's width differs.
  template <Input X, detail::TargetOrObserver... Extras>
  Derived& fit(const X& source, Extras&&... extras) {
    const auto rows = this->checked_input(source, "the source");
    const auto targets = targets_among(extras...);
    for (const auto& target : targets) {
      if (target.cols() == rows.cols()) continue;
      throw InvalidInput("the target has ", target.cols(), " columns, but the source has ",
                         rows.cols(), target.rows() == rows.rows() ? labels_advice : "");
    }
    const auto run = this->run_with(extras...);
    if (run.labels != nullptr) run.labels->check_rows(rows.rows());
    detail::RollbackLog::run_transaction([&](detail::RollbackLog& rollback_log) {
      const auto plan = plan_training(InputState::fixed);
      detail::FitRequest<T> request{rows, run, &rollback_log, /*reinitialize=*/true, targets};
      fit_parts(TrainingPass::source, plan, request);
      if (targets.empty()) return;
      request.rows = join(targets);
      fit_parts(TrainingPass::target, plan, request);
    });
    return self();
  }

  /// Trains the first transductive layer and those above it on unlabelled `target` rows. `extras`
  /// are observers and further targets. Throws as `fit` does, and NotFitted if a lower layer is
  /// unfitted.
  template <Input X, detail::TargetOrObserver... Extras>
  Derived& adapt(const X& target, Extras&&... extras) {
    const auto rows = join(targets_among(target, extras...));
    detail::RollbackLog::run_transaction([&](detail::RollbackLog& rollback_log) {
      detail::FitRequest<T> request{rows, this->run_with(extras...), &rollback_log};
      fit_parts(TrainingPass::target, plan_training(InputState::fixed), request);
    });
    return self();
  }

  /// Maximum bytes of a layer's output that are cached while the next layer trains. A larger output
  /// is recomputed on each pass.
  Index memory_budget() const { return memory_budget_; }

  Derived& set_memory_budget(Index bytes) {
    if (bytes < 0) throw InvalidOption("the memory budget is ", bytes, "; allowed: at least 0");
    memory_budget_ = bytes;
    return self();
  }

  bool fitted() const {
    bool all = true;
    self().for_each_layer([&](const auto& layer, Index) { all = all && layer.fitted(); });
    return all;
  }

  Index inputs() const {
    Index width = 0;
    self().for_each_layer([&](const auto& layer, Index index) {
      if (index == 0) width = layer.inputs();
    });
    return width;
  }

  Index outputs() const {
    Index width = 0;
    self().for_each_layer(
        [&](const auto& layer, Index) { width = layer.fitted() ? layer.outputs() : 0; });
    return width;
  }

  TrainsOn trains_on() const { return TrainsOn::source; }

  void forget() {
    self().for_each_layer([](auto& layer, Index) { layer.forget(); });
  }

  bool can_continue() const {
    bool any = false;
    self().for_each_layer([&](const auto& layer, Index) { any = any || layer.can_continue(); });
    return any && Continuable<Derived>;
  }

  void fit_rows(const Rows<T>& x, const Run& run) { detail::train_alone(self(), x, run, true); }

  void continue_rows(const Rows<T>& x, const Run& run) {
    detail::train_alone(self(), x, run, false);
  }

  // Returns the plan of the first `depth` layers.
  detail::TrainingPlan plan_training(InputState input,
                                     Index depth = std::numeric_limits<Index>::max()) const {
    detail::TrainingPlan plan{.output = input};
    self().for_each_layer([&](const auto& layer, Index index) {
      if (index < depth) plan.add_part(layer.plan_training(plan.output));
    });
    return plan;
  }

  void fit_parts(TrainingPass pass, const detail::TrainingPlan& plan,
                 detail::FitRequest<T>& request) {
    detail::SequencePass<T> layers(pass, plan, request, memory_budget_);
    self().for_each_layer([&](auto& layer, Index) { layers.fit_next(layer); });
  }

  void handle_fit_request(detail::FitRequest<T>& request) {
    const auto plan = plan_training(InputState::fixed);
    request.cache_rows();
    auto on_source = request;
    on_source.targets = {request.rows};
    on_source.output_budget = 0;
    fit_parts(TrainingPass::source, plan, on_source);
    fit_parts(TrainingPass::target, plan, request);
  }

  void handle_partial_fit(detail::FitRequest<T>& request) {
    fit_parts(TrainingPass::source, plan_training(InputState::fixed), request);
  }

  void discard_training(const detail::FitRequest<T>& request) {
    self().for_each_layer([&](auto& layer, Index) { layer.discard_training(request); });
  }

  /// Returns the output of the first `depth` layers.
  Rows<T> apply(Rows<T> x, Index depth = std::numeric_limits<Index>::max()) const {
    self().for_each_layer([&](const auto& layer, Index index) {
      if (index >= depth) return;
      if (!layer.fitted()) throw_not_fitted(layer.name(), index);
      x = layer.apply(x);
    });
    return x;
  }

  void describe_all(Fields& fields) {
    self().for_each_layer([&, below = Index{0}](auto& layer, Index index) mutable {
      fields.group(text(index), [&] { layer.describe_all(fields); });
      if (fields.loads() && below > 0 && layer.fitted() && layer.inputs() != below) {
        throw InvalidInput("layer ", index, " takes ", layer.inputs(), " inputs, but gets ", below);
      }
      below = layer.fitted() ? layer.outputs() : 0;
    });
  }

  std::string name() const {
    std::string names;
    self().for_each_layer(
        [&](const auto& layer, Index index) { names += (index > 0 ? ", " : "") + layer.name(); });
    return "Stack<" + names + '>';
  }

  std::string summary() const {
    std::string lines = "Stack";
    self().for_each_layer([&](const auto& layer, Index index) {
      lines += detail::indented(text(index), layer.summary());
    });
    return lines;
  }

 protected:
  using Model<Derived, T>::self;

 private:
  static constexpr const char* labels_advice =
      "; to pass labels, write fit(x, SourceLabels(labels))";

  template <class... Extras>
  static std::vector<Rows<T>> targets_among(const Extras&... extras) {
    std::vector<Rows<T>> targets;
    [[maybe_unused]] const auto add = [&]<class Extra>(const Extra& extra) {
      static_assert(Input<Extra> || !Labels<Extra>,
                    "to pass labels, write fit(x, SourceLabels(labels))");
      if constexpr (Expression<Extra>) {
        if (extra.dimension() == 1)
          throw InvalidInput("the target has 1 dimension; expected 2", labels_advice);
      }
      if constexpr (Input<Extra>) targets.push_back(Sequence::checked_input(extra, "the target"));
    };
    (add(extras), ...);
    return targets;
  }

  [[noreturn, gnu::cold]] void throw_not_fitted(const std::string& layer_name, Index index) const {
    const auto plan = plan_training(InputState::fixed, index + 1);
    throw NotFitted("layer ", index, ", ", layer_name, ", is not fitted: call ",
                    plan.output == InputState::target_only ? "adapt(target)" : "fit", " first");
  }

  Index memory_budget_ = Index{1} << 30;
};

}  // namespace layerwise::inline LAYERWISE_ABI
