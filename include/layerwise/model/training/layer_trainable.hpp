#pragma once

#include "layerwise/model/training/trainable.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A model whose training step is written on Step. See docs/extending.md.
template <class M, class Rule, class T = M::value_type>
concept Descendable = requires(M& model, M::Workspace& work, Step<T>& step, const Rows<T>& x,
                               Update<T, Rule>& update, Block<T> row) {
  { model.workspace(x, Index{}) } -> std::same_as<typename M::Workspace>;
  { model.units() } -> std::convertible_to<Index>;
  { model.work_per_row(x) } -> std::convertible_to<double>;
  std::as_const(model).evaluate(step, work, row);
  model.descend(step, work, update);
};

namespace detail {

// Adapts a TrainedLayer to Trainable, and owns its workspace for the rows `x`.
template <class M, UpdateRule Rule, Real T>
class LayerTrainable final : public Trainable<T> {
  static_assert(Descendable<M, Rule>,
                "a layer on Step needs Workspace, workspace, units, work_per_row, evaluate and "
                "descend; docs/extending.md gives their signatures");

 public:
  LayerTrainable(M& layer, const Rows<T>& x)
      : layer_(layer),
        x_(x),
        batch_(std::min(layer.options().training.batch, x.all_rows())),
        work_(layer.workspace(x, batch_)) {}

  TrainingTraits get_traits() const override {
    TrainingTraits traits{.name = layer_.name(),
                          .highest_rate = layer_.highest_rate(),
                          .loss_slack = M::loss_slack,
                          .loss_comes_with_gradient = M::loss_comes_with_gradient,
                          .shares_batches = requires { requires M::shares_batches; },
                          .units = layer_.units(),
                          .work_per_row = layer_.work_per_row(x_),
                          .object = &layer_,
                          .type = &typeid(M)};
    if constexpr (requires { layer_.loss_may_rise(); })
      traits.loss_may_rise = layer_.loss_may_rise();
    if constexpr (requires { layer_.get_max_threads(batch_); })
      traits.max_threads = layer_.get_max_threads(batch_);
    return traits;
  }

  NamedArrays<T> get_arrays() override { return layer_.get_named_arrays(); }
  void describe_all(Fields& fields) override { layer_.describe_all(fields); }
  void restart(Random random) override { layer_.restart(random); }

  std::vector<Index> hold_out(std::vector<Index>& order, Index count) const override {
    if constexpr (requires { layer_.hold_out(order, count); }) return layer_.hold_out(order, count);
    return Trainable<T>::hold_out(order, count);
  }

  void start_batches([[maybe_unused]] const BatchList& batches, [[maybe_unused]] Range range,
                     [[maybe_unused]] Random random) override {
    if constexpr (requires { layer_.start_batches(x_, batches, range, random); }) {
      layer_.start_batches(x_, batches, range, random);
    }
  }

  void finish_batches([[maybe_unused]] const BatchList& batches,
                      [[maybe_unused]] Range range) override {
    if constexpr (requires { layer_.finish_batches(batches, range); })
      layer_.finish_batches(batches, range);
  }

  void evaluate(Step<T>& step, Block<T> largest_slopes) override {
    std::as_const(layer_).evaluate(step, work_, largest_slopes);
  }

  void descend(Step<T>& step, const UpdateSettings& settings,
               std::span<const TrainedArray<T>> arrays) override {
    Update<T, Rule> update(step, layer_.options().optimizer, settings);
    if (step.rows() > 0) layer_.descend(step, work_, update);
    update.apply_deferred(arrays);
    if constexpr (requires { layer_.finish_step(step, work_); }) layer_.finish_step(step, work_);
  }

 private:
  M& layer_;
  const Rows<T>& x_;
  Index batch_;
  M::Workspace work_;
};

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
