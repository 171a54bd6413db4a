#pragma once

#include <array>
#include <optional>
#include <span>

#include "layerwise/backend/parameter.hpp"
#include "layerwise/backend/step.hpp"
#include "layerwise/kernels/train/update_rule.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The settings of one update. See Training for the last two.
struct UpdateSettings {
  double rate = 0;
  Index count = 1;            // of updates, including this one
  bool only_records = false;  // whether deferred gradients are kept instead of applied
  double weight_decay = 0;
  std::optional<double> max_gradient_norm{};
};

}  // namespace detail

/// Applies an update rule to a layer's gradients. `Update<T>` has the operations, and
/// `Update<T, Rule>` derives from it and adds the rule.
template <Real T, class Rule = void>
class Update;

/// Each call takes the gradient of the loss summed over the batch, and divides it by the batch
/// size. It may modify the parameter at once, so submit each parameter once per step, after its
/// last use.
template <Real T>
class Update<T, void> {
  using V = Pack<T>;
  using Array = detail::TrainedArray<T>;

 public:
  Update(const Update&) = delete;
  Update& operator=(const Update&) = delete;
  virtual ~Update() = default;

  /// Submits the gradient transpose(left) * right, and adds `decay` * weights after the division.
  /// The product is never stored. See Step::down for `groups`.
  void product(Array parameter, ConstBlock<T> left, ConstBlock<T> right, double decay = 0,
               Index groups = 1) const;

  /// As above, with a one-row block of per-column weight decays.
  void product(Array parameter, ConstBlock<T> left, ConstBlock<T> right,
               ConstBlock<T> decays) const;

  /// Submits the gradient `adjust(cells, product, weight)`, where the product is already divided.
  template <std::invocable<Cells<T>, V, V> Adjust>
  void product(Array parameter, ConstBlock<T> left, ConstBlock<T> right, Adjust adjust,
               Index groups = 1) const {
    for_each_tile(parameter, left, right, groups,
                  [&](const Worker& worker, Range rows, Range cols, Block<const T> tile) {
                    apply(worker, parameter, rows, cols, [=](Cells<T> at, V weight) {
                      const Cells<T> in_tile{at.row - rows.begin, at.col - cols.begin, at.count};
                      return adjust(at, in_tile(tile), weight);
                    });
                  });
  }

  /// For a one-row parameter: submits the column sums of `term` over `count` rows.
  template <std::invocable<Cells<T>> Term>
  void sum(Array parameter, Index count, Term term, Index groups = 1) const {
    submit_row(parameter, groups,
               [&](Range cols, Block<T> sums) { sum_columns<T>({0, count}, cols, sums, term); });
  }

  /// For a bias: submits the column sums of `deltas`.
  void sum(Array parameter, ConstBlock<T> deltas) const;

  /// Submits the sum of `terms`, each of the parameter's shape, such as one per thread. `decay` is
  /// as in `product`.
  void reduce(Array parameter, std::span<const Block<const T>> terms, double decay = 0) const;

  // Internal interface, called by sparse training and the step driver.

  bool only_records() const { return settings_.only_records; }

  /// Marks `parameter` as having a gradient, and returns whether it trains.
  bool start_submission(Array parameter) const;

  /// Within a task, after `start_submission`: applies `gradient(cells, weight)`, a mean over the
  /// batch, to a rectangle.
  template <std::invocable<Cells<T>, V> Gradient>
  void apply(const Worker& worker, Array parameter, Range rows, Range cols,
             Gradient gradient) const {
    if (updates_in_place(parameter)) {
      return for_cells<T>(rows, cols,
                          [gradient, weights = parameter.values, rate = T(settings_.rate),
                           keep = T(get_keep_factor(parameter))](Cells<T> at) {
                            at.store(weights,
                                     at(weights) * keep - gradient(at, at(weights)) * rate);
                          });
    }
    detail::for_each_chunk(rows, detail::divide_up(2048, cols.size()), [&](Range chunk) {
      const auto tile = backend().get_scratch(worker, chunk.size(), cols.size());
      for_cells<T>(chunk, cols, [=, weights = parameter.values](Cells<T> at) {
        const Cells<T> in_tile{at.row - chunk.begin, at.col - cols.begin, at.count};
        in_tile.store(tile, gradient(at, at(weights)));
      });
      apply_tile({parameter, chunk, cols, tile});
    });
  }

  /// The gradient of a rectangle of `parameter`: scale * gradient + decay * weights.
  struct Tile {
    Array parameter;
    Range rows, cols;
    Block<const T> gradient;
    T scale = 1;
    T decay = 0;
  };

  /// Applies the rule to `tile`, or accumulates it if the parameter's update is deferred.
  void apply_tile(const Tile& tile) const;

  /// Ends the step: sums the deferred gradients over processes, clips them, and applies them.
  void apply_deferred(std::span<const Array> arrays) const;

 protected:
  Update(const Step<T>& step, const detail::UpdateSettings& settings, bool subtracts_gradient)
      : step_(step), settings_(settings), subtracts_gradient_(subtracts_gradient) {}

  /// Multiplies the weights by `keep`, and subtracts the rule's step.
  virtual void apply_rule(const Tile& tile, T keep) const = 0;

 private:
  using TileTask = FunctionRef<void(const Worker&, Range, Range, Block<const T>)>;

  detail::Backend<T>& backend() const { return step_.backend(); }

  double get_keep_factor(Array parameter) const {
    return parameter.values.rows > 1 ? 1 - settings_.rate * settings_.weight_decay : 1;
  }

  // Plain SGD needs no copy of the gradient, and a product is one GEMM into the weights.
  bool updates_in_place(Array parameter) const {
    return subtracts_gradient_ && parameter.trains() && !parameter.is_deferred() &&
           !backend().uses_bfloat16();
  }

  void for_each_tile(Array parameter, Block<const T> left, Block<const T> right, Index groups,
                     TileTask task) const;
  void submit_row(Array parameter, Index groups,
                  FunctionRef<void(Range, Block<T>)> write_sums) const;

  const Step<T>& step_;
  detail::UpdateSettings settings_;
  bool subtracts_gradient_;
};

template <Real T, class Rule>
class Update final : public Update<T> {
  using V = Pack<T>;
  using Moments = std::array<V, Rule::moments>;
  using Stepper = decltype(std::declval<const Rule&>().template stepper<V>(0.0, Index{1}));

 public:
  Update(const Step<T>& step, const Rule& rule, const detail::UpdateSettings& settings)
      : Update<T>(
            step, settings, requires { requires Rule::subtracts_gradient; }),
        stepper_(rule.template stepper<V>(settings.rate, settings.count)) {}

 private:
  void apply_rule(const Update<T>::Tile& tile, T keep) const override {
    const auto select = [&](Block<T> block) {
      return block.row_range(tile.rows).col_range(tile.cols);
    };
    std::array<Block<T>, Rule::moments> stored{};
    for (std::size_t m = 0; m < stored.size(); ++m)
      stored[m] = select(tile.parameter.state->moments[m].view());
    const auto weights = select(tile.parameter.values);
    for_cells(weights, [=, stepper = stepper_, gradient = tile.gradient, scale = tile.scale,
                        decay = tile.decay](Cells<T> at) {
      Moments moments;
      for (std::size_t m = 0; m < moments.size(); ++m) moments[m] = at(stored[m]);
      const V weight = at(weights);
      const V total = at(gradient) * scale + weight * decay;
      at.store(weights, weight * keep - detail::call_stepper(stepper, total, moments, weight));
      for (std::size_t m = 0; m < moments.size(); ++m) at.store(stored[m], moments[m]);
    });
  }

  Stepper stepper_;
};

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/backend/update.ipp"
#endif
