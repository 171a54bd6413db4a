#pragma once

// Executes a TrainingPlan: passes each layer its training set, and caches the outputs in between.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "layerwise/model/join_columns.hpp"
#include "layerwise/model/routed_layer.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Throws NotFitted unless `layer` is fitted, or InvalidInput if its input width differs.
template <Real T>
void require_trained(const RoutedLayer<T>& layer, const FitRequest<T>& request) {
  if (!layer.fitted()) {
    throw NotFitted("layer ", request.run.position, ", ", layer.name(),
                    ", is not fitted: call fit first");
  }
  if (request.rows.cols() != layer.inputs()) {
    throw InvalidInput(layer.name(), ": the input has ", request.rows.cols(),
                       " columns, but it had ", layer.inputs(), " at fit");
  }
}

template <Real T>
void fit_on_source(RoutedLayer<T>& layer, const TrainingPlan& plan, FitRequest<T>& request) {
  const TrainsOn training_set = *plan.training_set;
  const bool reinitialize = request.reinitialize;
  if (plan.uses_fit_targets && reinitialize) {
    auto sets = request.targets;
    if (training_set == TrainsOn::source_and_target) sets.insert(sets.begin(), request.rows);
    auto on_sets = request;
    on_sets.rows = join(sets);
    on_sets.run.labels = nullptr;
    on_sets.output_budget = 0;
    layer.handle_fit_request(on_sets);
    if (training_set == TrainsOn::source_and_target) return;
    request.reinitialize = false;
  }
  if (training_set == TrainsOn::each_set) request.reinitialize = true;
  if (training_set == TrainsOn::source_then_target && !reinitialize) {
    layer.restore_source_state(TrainingPass::source, request);
  }
  layer.handle_fit_request(request);
  request.reinitialize = reinitialize;
}

template <Real T>
void fit_on_target(RoutedLayer<T>& layer, const TrainingPlan& plan, FitRequest<T>& request) {
  const TrainsOn training_set = *plan.training_set;
  if (training_set != TrainsOn::target) require_trained(layer, request);
  if (training_set == TrainsOn::source) layer.check_target_rows(request.rows);
  if (!plan.uses_target) return;
  if (training_set != TrainsOn::source_then_target) return layer.handle_fit_request(request);
  layer.restore_source_state(TrainingPass::target, request);  // also saves it for rollback
  request.cache_rows();
  FitRequest<T> fine_tuning{.rows = request.rows, .run = request.run, .reinitialize = false};
  layer.handle_fit_request(fine_tuning);
}

// Does what `plan` says for `layer` in this pass. It may cache `request.rows`, and set
// `request.output`.
template <Real T>
void fit_layer(RoutedLayer<T>& layer, TrainingPass pass, const TrainingPlan& plan,
               FitRequest<T>& request) {
  if (pass == TrainingPass::both) return layer.handle_fit_request(request);
  if (pass == TrainingPass::source && !plan.uses_source) return layer.discard_training(request);
  if (!plan.training_set) return layer.fit_parts(pass, plan, request);
  if (pass == TrainingPass::source) return fit_on_source(layer, plan, request);
  fit_on_target(layer, plan, request);
}

// One pass over the layers of a sequence, in which each gets the previous one's output.
template <Real T>
class SequencePass {
 public:
  // Throws InvalidInput if a layer needs targets that `request` lacks.
  SequencePass(TrainingPass pass, const TrainingPlan& plan, FitRequest<T>& request,
               Index memory_budget);

  template <InheritsLayerBase L>
  void fit_next(L& layer) {
    auto&& routed = as_routed_layer(layer);
    fit_next_routed(routed);
  }

 private:
  void fit_next_routed(RoutedLayer<T>& layer);

  TrainingPass pass_;
  const TrainingPlan* plan_;
  FitRequest<T>* outer_request_;
  FitRequest<T> request_;  // for the next layer
  Index memory_budget_;
  Index index_ = 0;
};

template <Real T>
SequencePass<T>::SequencePass(TrainingPass pass, const TrainingPlan& plan, FitRequest<T>& request,
                              Index memory_budget)
    : pass_(pass),
      plan_(&plan),
      outer_request_(&request),
      request_(request),
      memory_budget_(memory_budget) {
  if (pass == TrainingPass::target) {
    request_.run.labels = nullptr;
    request_.reinitialize = true;
    request_.targets.clear();
  } else if (request.targets.empty()) {
    plan.require_no_fit_targets(request.reinitialize);
  }
}

template <Real T>
void SequencePass<T>::fit_next_routed(RoutedLayer<T>& layer) {
  const Index index = index_++;
  const bool is_last = index_ == std::ssize(plan_->parts);
  const auto is_used_above = [&](bool TrainingPlan::* uses_set) {
    return std::any_of(plan_->parts.begin() + index_, plan_->parts.end(),
                       [&](const TrainingPlan& part) { return part.*uses_set; });
  };
  const bool needs_output =
      outer_request_->output_budget > 0 ||
      (pass_ == TrainingPass::target ? !is_last : is_used_above(&TrainingPlan::uses_source));
  request_.run.position = index;
  request_.output_budget = is_last ? outer_request_->output_budget : memory_budget_;
  if (!needs_output) request_.output_budget = 0;

  fit_layer(layer, pass_, plan_->parts[index], request_);

  if (!is_used_above(&TrainingPlan::uses_fit_targets)) request_.targets.clear();
  for (auto& target : request_.targets) target = layer.apply(target);
  if (!needs_output) return;
  request_.rows = request_.output ? *request_.output : layer.apply(request_.rows);
  request_.output.reset();
  request_.producer_index = index;
  request_.memory_budget = memory_budget_;
  if (is_last) outer_request_->output = request_.rows;
}

// One pass over the parts of a composite, which all get the same rows. It keeps their outputs while
// those and their concatenation fit in the request's `output_budget`.
template <Real T>
class ParallelPass {
 public:
  ParallelPass(TrainingPass pass, const TrainingPlan& plan, FitRequest<T> request)
      : pass_(pass), plan_(&plan), request_(std::move(request)) {
    // Each part would recompute an input that was too large to cache.
    if (request_.producer_index && request_.rows.is_on_demand()) request_.output_budget = 0;
  }

  TrainingPass get_pass() const { return pass_; }
  const FitRequest<T>& get_request() const { return request_; }

  // `weight` scales the part's output. `sample`, if any, is a request on a subset of the rows.
  template <InheritsLayerBase L>
  void fit_next(L& part, double weight = 1, const FitRequest<T>* sample = nullptr) {
    auto&& routed = as_routed_layer(part);
    fit_next_routed(routed, weight, sample != nullptr ? *sample : request_);
  }

  // Returns the concatenated outputs of the parts so far, if they were all kept.
  std::optional<Rows<T>> get_output() const;

 private:
  void fit_next_routed(RoutedLayer<T>& part, double weight, FitRequest<T> request);

  TrainingPass pass_;
  const TrainingPlan* plan_;
  FitRequest<T> request_;
  std::vector<std::pair<Rows<T>, T>> outputs_;
  Index index_ = 0;
};

template <Real T>
std::optional<Rows<T>> ParallelPass<T>::get_output() const {
  if (std::ssize(outputs_) != index_) return std::nullopt;
  auto output = join_weighted(outputs_);
  output.copy_sets(request_.rows);
  return output;
}

template <Real T>
void ParallelPass<T>::fit_next_routed(RoutedLayer<T>& part, double weight, FitRequest<T> request) {
  Index& budget = request_.output_budget;
  request.output_budget = request.rows.rows() == request_.rows.rows() ? budget : 0;
  fit_layer(part, pass_, plan_->parts[index_++], request);
  if (budget == 0) return;
  const auto output = request.output ? *request.output : part.apply(request_.rows);
  const double bytes = 2 * get_dense_bytes(output);
  if (bytes > double(budget)) {
    budget = 0;
    return outputs_.clear();
  }
  budget -= Index(bytes);
  outputs_.emplace_back(output.is_on_demand() ? Rows<T>(materialize(output)) : output, T(weight));
}

LAYERWISE_INSTANCE(class SequencePass<float>);
LAYERWISE_INSTANCE(class ParallelPass<float>);

}  // namespace layerwise::inline LAYERWISE_ABI::detail
