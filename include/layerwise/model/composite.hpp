#pragma once

#include <string>

#include "layerwise/model/base.hpp"
#include "layerwise/model/routing.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Base of a layer that trains inner layers on the same rows. It forwards training, resetting and
// saving to them. `Derived` defines:
//   for_each_inner(visit): calls visit(layer, key prefix) on each inner layer
//   inner_rows(x), inner_inputs(): their input and its width, unless `keeps_rows`
//   fit_inner_layers(parts): calls parts.fit_next on each, in that order
template <class Derived, Real T>
class CompositeLayer : public LayerBase<Derived, T> {
  using Base = LayerBase<Derived, T>;

 public:
  static constexpr bool is_composite = true;
  // Whether the inner layers get the input itself, and the output concatenates theirs.
  static constexpr bool keeps_rows = true;

  bool can_continue() const {
    bool any = false;
    self().for_each_inner([&](const auto& inner, auto&&) { any = any || inner.can_continue(); });
    return any;
  }

  void forget() {
    Base::forget();
    self().for_each_inner([](auto& inner, auto&&) { inner.forget(); });
  }

  void fit_rows(const Rows<T>& x, const Run& run) { train_alone(self(), x, run, true); }
  void continue_rows(const Rows<T>& x, const Run& run) { train_alone(self(), x, run, false); }

  TrainingPlan plan_training(InputState input) const {
    TrainingPlan plan{.output = input};
    self().for_each_inner(
        [&](const auto& inner, auto&&) { plan.add_part(inner.plan_training(input)); });
    // The composite learns its input width, even if its parts are empty stacks.
    plan.uses_source = plan.uses_source || plan.output != InputState::target_only;
    plan.uses_target = plan.uses_target || plan.output != InputState::fixed;
    return plan;
  }

  void handle_fit_request(FitRequest<T>& request) {
    fit_parts(TrainingPass::both, plan_training(InputState::fixed), request);
  }

  void discard_training(const FitRequest<T>& request) {
    request.save_copy(static_cast<Base&>(*this));
    Base::forget();
    self().for_each_inner([&](auto& inner, auto&&) { inner.discard_training(request); });
  }

  // The composite is fitted only while every inner layer is.
  void fit_parts(TrainingPass pass, const TrainingPlan& plan, FitRequest<T>& request) {
    if (pass == TrainingPass::target && !plan.uses_target) {
      return require_trained(as_routed_layer(self()), request);
    }
    request.save_copy(static_cast<Base&>(*this));
    if (!request.reinitialize && this->fitted()) this->check_width(request.rows);
    Base::fit_rows(request.cache_rows(), request.run);
    ParallelPass<T> parts(pass, plan, make_inner_request(plan, request));
    self().fit_inner_layers(parts);
    if (pass == TrainingPass::source && plan.output == InputState::target_only) {
      return Base::forget();
    }
    if (self().outputs() > max_width) {
      throw InvalidOption(self().name(), " would give ", self().outputs(),
                          " features; allowed: at most ", max_width);
    }
    request.output = parts.get_output();
  }

  void describe_all(Fields& fields) {
    Base::describe_all(fields);
    self().for_each_inner([&](auto& inner, const std::string& name) {
      fields.group(name, [&] { inner.describe_all(fields); });
      if (!fields.loads() || !this->fitted()) return;
      if (inner.fitted() && inner.inputs() == self().inner_inputs()) return;
      throw InvalidInput(name, " is not fitted to ", self().inner_inputs(), " columns");
    });
  }

  std::string summary() const {
    const auto name = self().name();
    auto lines = summary_line(
        name.substr(0, name.find('<')),
        [&](Fields& fields) { this->mutable_self().describe_options(fields); }, this->inputs(),
        this->fitted() ? self().outputs() : 0);
    self().for_each_inner([&](const auto& inner, const std::string& part) {
      lines += indented(part, inner.summary());
    });
    return lines;
  }

  void learn(const Rows<T>& /*x*/) {}
  Index inner_inputs() const { return this->inputs(); }

 protected:
  using Base::self;

 private:
  FitRequest<T> make_inner_request(const TrainingPlan& plan, FitRequest<T> request) const {
    if (!plan.uses_fit_targets) request.targets.clear();
    if constexpr (!Derived::keeps_rows) {
      request.rows = self().inner_rows(request.rows);
      for (auto& target : request.targets) target = self().inner_rows(target);
      request.run.labels = nullptr;
      request.output_budget = 0;
    }
    return request;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
