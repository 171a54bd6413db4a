#pragma once

#include <optional>
#include <string>

#include "layerwise/finetune/network_builder.hpp"
#include "layerwise/finetune/tunable.hpp"
#include "layerwise/model/trained.hpp"
#include "layerwise/network/parallel_executor.hpp"
#include "layerwise/policies/choice.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Base of the models that back-propagate through a stack. The first `Fixed` layers are only
// preprocessing. `Options` has `frozen` and `weight_decay`, and `Derived` defines:
//
//   get_chain_settings(): the dropout, and the use of batch statistics
//   add_head(builder, random): appends its own modules after the stack's
//   add_loss(step, executor): accumulates the loss, and writes the output gradient
//   encode(in, out): runs the chain on a block of `chain_input`
template <class Derived, class S, class Options, Index Fixed, Through Path>
class TunedModel : public TrainedLayer<Derived, Options, typename S::value_type> {
  using T = S::value_type;
  using Base = TrainedLayer<Derived, Options, T>;
  using Rule = decltype(Options::optimizer);

 public:
  using Base::options;

  TunedModel() = default;
  explicit TunedModel(S stack, const Options& config = {})
      : Base(config), pretrained_(std::move(stack)) {
    check_frozen();
  }

  /// For `load`: returns a model whose AnyStack will be constructed from `Kinds`.
  template <Layer... Kinds>
    requires NamesItsLayers<S>
  static Derived named(const std::string& /*name*/) {
    Derived model;
    model.pretrained_.make_layers_with(&S::template named<Kinds...>);
    return model;
  }

  const S& pretrained() const { return pretrained_.stack(); }

  /// Returns a copy of the stack with the fine-tuned weights in its encoders. Throws NotFitted
  /// before `fit`.
  S tuned_stack() const {
    this->require_fitted();
    S stack = pretrained();
    const NetworkBuilder<T> destination = make_builder(make_subgraph(stack));
    destination.copy_to_layers(chain_.modules, this->steps_trained());
    self().finish_tuned_stack(destination);
    return stack;
  }

  // Internal interface, called by the base classes and the training loop.

  // The fixed layers receive `x` itself, at a precision that a block of `T` would lose.
  Rows<T> apply(const Rows<T>& x) const {
    this->check_width(x);
    const auto by_chain = [this](auto in, auto out) { self().encode(in, out); };
    auto features = this->by_block(self().chain_input(x), self().outputs(), by_chain);
    features.copy_sets(x);
    return features;
  }

  Rows<T> chain_input(const Rows<T>& x) const { return subgraph().rows(x); }
  void calibrate_head(const Rows<T>& /*x*/, const NetworkBuilder<T>& /*builder*/) {}
  void finish_tuned_stack(const NetworkBuilder<T>& /*destination*/) const {}

  struct Workspace {
    Rows<T> rows;  // the output of the fixed layers
    ParallelNetworkExecutor<T> executor;
    Index widest;  // the Dense that is monitored for dead units
  };

  Workspace workspace(const Rows<T>& x, Index /*batch*/) const {
    const auto rows = self().chain_input(x);
    const double bytes = double(rows.rows()) * double(rows.cols()) * sizeof(T);
    const bool keep = subgraph().prepares_rows() && !rows.is_sparse() &&
                      bytes <= double(pretrained().memory_budget());
    return {keep ? Rows<T>(materialize(rows)) : rows, ParallelNetworkExecutor<T>(chain_.modules),
            widest()};
  }

  Index units() const { return chain_.modules.shape(widest() + 1).size(); }
  double work_per_row(const Rows<T>& /*x*/) const { return 3 * chain_.modules.work(); }

  std::optional<Index> get_max_threads(Index batch) const {
    const auto& modules = chain_.modules;
    for (Index i = 0; i < modules.size(); ++i) {
      if (modules[i].plan.work > 0 && !modules.splits_units(i)) return threads_for_rows(batch);
    }
    return {};
  }

  // Higher learning rates are faster at first, but destroy the pre-trained features.
  double highest_rate() const {
    return Rule::highest_rate / (chain_.code > 0 && !chain_.has_untrained_network ? 10 : 3);
  }

  void calibrate(const Rows<T>& x) {
    clamps_between_ = allows_batch_statistics_ = true;
    auto builder = make_builder(subgraph());
    self().calibrate_head(x, builder);
    self().add_head(builder, Random());
    chain_ = std::move(builder.chain);
  }

  void initialize(Random random) {
    auto initial = build_chain(random);
    auto from = initial.modules.arrays().begin();
    for (auto& array : chain_.modules.arrays()) {
      array.parameter.value = std::move(from++->parameter.value);
    }
  }

  void for_each_parameter(auto&& visit) {
    for (auto& array : chain_.modules.arrays()) {
      const bool is_tracked = array.is_average && !array.is_constant;
      if (array.trains || is_tracked) visit(array.name.c_str(), array.parameter, array.shape);
    }
  }

  void describe_options(Fields& fields) {
    Base::describe_options(fields);
    pretrained_.describe(fields);
  }

  void describe_fixed(Fields& fields) {
    // A model saved without this field was tuned without clamping between layers.
    const bool listed = fields.has("clamps_between", chain_.has_inner_limit);
    if (listed) fields.learned("clamps_between", clamps_between_);
    // One saved without this field kept every network's running averages.
    const bool is_tracking = fields.has("tracks_averages", chain_.batches_seen.has_value());
    if (is_tracking) fields.learned("tracks_averages", allows_batch_statistics_);
    if (!fields.loads()) return;
    clamps_between_ = listed;
    allows_batch_statistics_ = is_tracking;
    const auto loaded = build_chain(Random());
    chain_ = loaded;  // copied, so that views stay valid when a checkpoint is restored
  }

  void evaluate(Step<T>& step, Workspace& work, Block<T> largest_slopes) const {
    forward(step, work, /*training=*/false);
    work.executor.record_max_slopes(step, work.widest, largest_slopes);
  }

  void descend(Step<T>& step, Workspace& work, const Update<T>& update) {
    forward(step, work, /*training=*/true);
    work.executor.backward(step, update, chain_.modules, options().weight_decay);
    if (!chain_.batches_seen) return;
    work.executor.update_running_averages(step.backend(), chain_.modules,
                                          *chain_.batches_seen + step.index());
  }

 protected:
  using Base::self;

  static std::string name_as(const std::string& kind) {
    constexpr bool is_default = Fixed == lowest_tunable<S, Path>();
    return text(kind, '<', NamesItsLayers<S> ? name_in<T>("AnyStack") : S().name(),
                is_default ? unless_default<Rule, Adam>() : text(", ", Rule::name(), ", ", Fixed),
                '>');
  }

  S& stack() const { return pretrained_.stack(); }
  const TunedChain<T>& chain() const { return chain_; }
  TrainableSubgraph<T> subgraph() const { return make_subgraph(stack()); }

  // Runs some stages on one block, on this thread.
  void infer(Range stages, Block<const T> in, Block<T> out) const {
    NetworkExecutor<T> executor(chain_.modules, false, {stages.begin, stages.end});
    executor.start(in.rows);
    stages.begin == 0 ? chain_.map_input(in, executor.value(0))
                      : copy(in, executor.value(stages.begin));
    executor.forward(stages);
    copy(executor.value(stages.end), out);
  }

 private:
  void check_frozen() const {
    Index size = 0;
    pretrained().for_each_layer([&](const auto& /*layer*/, Index) { ++size; });
    for (const Index index : options().frozen) {
      if (index >= 0 && index < size) continue;
      throw InvalidOption(Derived::name(), ": frozen has ", index, "; allowed: 0 to ", size - 1);
    }
  }

  TrainableSubgraph<T> make_subgraph(S& layers) const {
    pretrained_.require(Derived::name(), this->inputs());
    return {make_descriptor(layers), options().frozen, Fixed, /*exactly=*/StackOfLayers<S>};
  }

  NetworkBuilder<T> make_builder(const TrainableSubgraph<T>& layers) const {
    ChainSettings settings = self().get_chain_settings();
    settings.clamps_between = clamps_between_;
    if (!allows_batch_statistics_) settings.batch_statistics = false;
    return {layers, settings};
  }

  TunedChain<T> build_chain(Random random) const {
    auto builder = make_builder(subgraph());
    self().add_head(builder, random);
    return std::move(builder.chain);
  }

  Index widest() const {
    const auto& modules = chain_.modules;
    Index found = 0;
    for (Index i = 0, max_width_found = 0; i < modules.size(); ++i) {
      const Index width = modules[i].plan.out.size();
      if (!modules[i].is_dense || !modules.splits_units(i) || width <= max_width_found) continue;
      found = i;
      max_width_found = width;
    }
    return found;
  }

  void forward(Step<T>& step, Workspace& work, bool training) const {
    const auto in = work.executor.start(step.rows());
    step.backend().map_rows(in.rows, [&](Range rows) {
      work.rows.read(step.batch().part(rows), in.row_range(rows));
      chain_.map_input(in.row_range(rows), in.row_range(rows));
    });
    work.executor.forward(step.backend(),
                          {.rows = step.rows(), .noise = step.random(), .training = training});
    self().add_loss(step, work.executor);
  }

  Pretrained<S> pretrained_;
  TunedChain<T> chain_;
  bool clamps_between_ = true;
  bool allows_batch_statistics_ = true;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
