#pragma once

#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/layers/autoencoder/sampled_batch.hpp"
#include "layerwise/policies/losses.hpp"
#include "layerwise/policies/noises.hpp"
#include "layerwise/policies/penalties.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// An autoencoder's parameters and input scaling.
template <Real T>
struct AutoencoderState {
  Parameter<T> weights, decoder, hidden_bias, visible_bias;
  ColumnMap<T> input, target;
  Buffer<T> low, high, target_mean;  // per column, after scaling
  RowJournal<T> weights_journal, decoder_journal;
};

// RAII guard that opens the state's journals, so that modified weight rows are saved.
template <Real T>
class OpenJournals {
 public:
  explicit OpenJournals(AutoencoderState<T>& state) : state_(state) {
    state.weights_journal.prepare(state.weights);
    state.decoder_journal.prepare(state.decoder);
    state.weights_journal.open();
    state.decoder_journal.open();
  }

  ~OpenJournals() {
    state_.weights_journal.close();
    state_.decoder_journal.close();
  }

  OpenJournals(const OpenJournals&) = delete;
  OpenJournals& operator=(const OpenJournals&) = delete;

  void roll_back() {
    state_.weights_journal.roll_back(state_.weights);
    state_.decoder_journal.roll_back(state_.decoder);
  }

 private:
  AutoencoderState<T>& state_;
};

// With tied weights the gradient is one product, [noisy; output deltas]' [unit deltas; units], so
// `visible` and `hidden` each hold two vertically stacked blocks.
template <Real T>
struct AutoencoderWorkspace {
  Buffer<T> targets, visible, before, hidden, mean_activity, squared_norms, shrink;
  std::optional<SampledBatch<T>> sampled;

  AutoencoderWorkspace(Index batch, Block<const T> target_means, Index units, bool is_sampled)
      : targets(batch, is_sampled ? 1 : target_means.cols),
        visible(2 * batch, targets.cols()),
        before(batch, units),
        hidden(2 * batch, units),
        mean_activity(1, units, 0),
        squared_norms(1, units, 0),
        shrink(1, units, 0) {
    if (is_sampled) sampled.emplace(target_means);
  }
};

template <Activation A>
A activation_in([[maybe_unused]] const auto& options) {
  if constexpr (std::is_empty_v<A>) {
    return {};
  } else {
    return options.activation;
  }
}

// An autoencoder's loss and gradient on one mini-batch, dense or sampled.
template <Activation A, Loss L, class Options, Real T>
class AutoencoderStep {
  using V = Pack<T>;
  using P = decltype(Options::penalty);
  using State = AutoencoderState<T>;
  using Group = SampledBatch<T>::Group;
  static constexpr bool penalised = !std::same_as<P, NoPenalty>;
  static constexpr bool uses_mean = requires { requires P::uses_mean_activity; };
  static constexpr bool uses_norm = requires { requires P::uses_squared_norm; };

 public:
  // Sampling requires a noise that preserves zeros, and a penalty that does not read every weight.
  static constexpr bool can_sample =
      !uses_norm && requires { requires decltype(Options::noise)::keeps_zeros; };

  AutoencoderStep(Step<T>& step, AutoencoderWorkspace<T>& work, const Options& options)
      : step_(step),
        work_(work),
        options_(options),
        b_(work, step.rows(), activation_in<A>(options)) {}

  void evaluate(const State& model, Block<T> largest_slopes) {
    if (!work_.sampled) {
      forward(model);
      add_decay_to_loss(model);
    } else if constexpr (can_sample) {
      draw_entries(model);
      sampled_forward(model, [](const Worker&, const Group&) {});
    }
    step_.on_units(b_.units, [=, b = b_](auto at) {
      const V slope = math::abs(b.activation.slope(at(b.before), at(b.units)));
      at.store(largest_slopes.data, math::max(at.column(largest_slopes), slope));
    });
  }

  void descend(State& model, const Update<T>& update) {
    if (!work_.sampled) {
      dense_descent(model, update);
    } else if constexpr (can_sample) {
      sampled_descent(model, update);
    }
    update.sum(model.hidden_bias, b_.unit_deltas);
  }

 private:
  struct Blocks {
    Block<T> targets, noisy, output_deltas, before, unit_deltas, units;
    Block<T> mean_activity, squared_norms, shrink;
    [[no_unique_address]] A activation;

    Blocks(AutoencoderWorkspace<T>& work, Index rows, A activation_function)
        : targets(work.targets.top(rows)),
          noisy(work.visible.top(rows)),
          output_deltas(work.visible.view().row_range({rows, 2 * rows})),
          before(work.before.top(rows)),
          unit_deltas(work.hidden.top(rows)),
          units(work.hidden.view().row_range({rows, 2 * rows})),
          mean_activity(work.mean_activity.view()),
          squared_norms(work.squared_norms.view()),
          shrink(work.shrink.view()),
          activation(activation_function) {}

    PenaltyTerms<V> terms(const P& penalty, Cells<T> at) const {
      return penalty.terms(
          Unit<V>{at(before), at(units), at.column(mean_activity), at.column(squared_norms)},
          activation);
    }
  };

  Block<const T> decoder(const State& model) const {
    return (options_.tied ? model.weights : model.decoder).view();
  }

  // Adds the bias to the product in `before`, applies the activation, and accumulates the penalty.
  void activate(const State& model) {
    step_.on_units(b_.units, [b = b_, bias = model.hidden_bias.view()](auto at) {
      const V a = at(b.before) + at.column(bias);
      at.store(b.before, a);
      at.store(b.units, b.activation.value(a));
    });
    if constexpr (uses_mean) {
      step_.sum_by_unit(step_.rows(), b_.mean_activity,
                        [h = b_.units](auto at) { return at(h) / T(h.rows); });
    }
    if constexpr (uses_norm) {
      const auto w = model.weights.view();
      step_.sum_by_unit(w.rows, b_.squared_norms, [=](auto at) { return at(w) * at(w); });
    }
    if constexpr (penalised) {
      step_.on_units(b_.units,
                     [b = b_, p = options_.penalty](auto at) { return b.terms(p, at).value; });
    }
  }

  // Back-propagates `unit_deltas` in place through the activation and the penalty.
  void back_through_units() {
    step_.on_units(b_.units, [b = b_, p = options_.penalty](auto at) {
      const V delta = at(b.unit_deltas) * b.activation.slope(at(b.before), at(b.units));
      at.store(b.unit_deltas, penalised ? delta + b.terms(p, at).by_a : delta);
    });
  }

  // Accumulates the loss, and stores its derivative in `output_deltas`.
  void forward(const State& model) {
    step_.load(b_.targets);
    step_.on_rows(
        b_.targets, [b = b_, input = model.input.view(), target = model.target.view(),
                     low = model.low.view(), high = model.high.view(), noise = options_.noise,
                     random = step_.random(), part = step_.part()](auto at) {
          const V x = at(b.targets);
          at.store(b.noisy,
                   noise.corrupt(input(at, x), draw_at(part.in_batch(at), random, b.noisy.cols),
                                 at.column(low), at.column(high)));
          at.store(b.targets, clamp_into<L::domain>(target(at, x)));
        });
    step_.up(b_.noisy, model.weights.view(), b_.before);
    activate(model);
    step_.down(b_.units, decoder(model), b_.output_deltas);
    step_.on_rows(b_.targets, [b = b_, bias = model.visible_bias.view()](auto at) {
      const auto terms = L::terms(at(b.output_deltas) + at.column(bias), at(b.targets));
      at.store(b.output_deltas, terms.slope);
      return terms.value;
    });
  }

  void add_decay_to_loss(const State& model) {
    if (options_.weight_decay == 0) return;
    const auto half = static_cast<T>(options_.weight_decay * double(step_.rows()) / 2);
    for (const auto w : {model.weights.view(), options_.tied ? Block<const T>{} : decoder(model)}) {
      step_.on_units(w, [=](auto at) { return at(w) * at(w) * half; });
    }
  }

  void dense_descent(State& model, const Update<T>& update) {
    forward(model);
    step_.up(b_.output_deltas, decoder(model), b_.unit_deltas);
    back_through_units();
    const Index stacked = (options_.tied ? 2 : 1) * step_.rows();
    const auto left = work_.visible.top(stacked);
    const auto right = work_.hidden.top(stacked);
    const double decay = options_.weight_decay;
    if constexpr (uses_norm) {
      step_.sum_by_unit(step_.rows(), b_.shrink,
                        [b = b_, p = options_.penalty, decay = T(decay)](auto at) {
                          return (b.terms(p, at).by_squared_norm * T{2} + decay) / T(b.units.rows);
                        });
      update.product(model.weights, left, right, b_.shrink);
    } else {
      update.product(model.weights, left, right, decay);
    }
    if (!options_.tied) update.product(model.decoder, b_.output_deltas, b_.units, decay);
    update.sum(model.visible_bias, b_.output_deltas);
  }

  void draw_entries(const State& model) {
    work_.sampled->draw(step_, options_.weight_decay, [&](Index c, T x, Draw<T> draw) {
      return std::array<T, 2>{options_.noise.corrupt(model.input.above_zero(c, x), draw,
                                                     model.low(0, c), model.high(0, c)),
                              clamp_into<L::domain>(model.target.above_zero(c, x))};
    });
  }

  void sampled_forward(const State& model,
                       FunctionRef<void(const Worker&, const Group&)> after_column) {
    auto& batch = *work_.sampled;
    batch.up(step_, model.weights.view(), b_.before);
    activate(model);
    batch.down(
        step_, b_.units, decoder(model), model.visible_bias.view(),
        [](V r, V target) { return L::terms(r, target); }, after_column);
  }

  bool changes_encoder(const Group& column) const {
    return options_.tied || column.has_input || column.decay != 0;
  }

  void expect_changes(State& model) const {
    if (!model.weights_journal.is_open()) return;
    model.weights_journal.start_step();
    model.decoder_journal.start_step();
    for (const Group& column : work_.sampled->groups()) {
      if (changes_encoder(column) && !model.weights.is_frozen)
        model.weights_journal.expect(column.column);
      if (!options_.tied && !model.decoder.is_frozen) model.decoder_journal.expect(column.column);
    }
  }

  void sampled_descent(State& model, const Update<T>& update) {
    auto& batch = *work_.sampled;
    step_.on_units(b_.unit_deltas, [deltas = b_.unit_deltas](auto at) { at.store(deltas, V(0)); });
    draw_entries(model);
    expect_changes(model);
    update.start_submission(model.weights);
    update.start_submission(model.decoder);
    sampled_forward(model, [&](const Worker& worker, const Group& column) {
      batch.propagate(worker, column, decoder(model), b_.unit_deltas);
      if (options_.tied) return;
      batch.train_row(worker, update, step_.rows(), model.decoder, model.decoder_journal, column,
                      batch.output_gradient(column, b_.units));
    });
    back_through_units();
    step_.backend().run_tasks([&](const Worker& worker) {
      for (const Group& column : batch.groups()) {
        if (!changes_encoder(column)) continue;
        batch.train_row(worker, update, step_.rows(), model.weights, model.weights_journal, column,
                        [tied = options_.tied, input = batch.input_gradient(column, b_.unit_deltas),
                         output = batch.output_gradient(column, b_.units)](Cells<T> at) {
                          return tied ? input(at) + output(at) : input(at);
                        });
      }
    });
    batch.train_bias(step_, update, model.visible_bias);
  }

  Step<T>& step_;
  AutoencoderWorkspace<T>& work_;
  const Options& options_;
  Blocks b_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
