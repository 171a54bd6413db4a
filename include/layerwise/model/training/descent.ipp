#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "layerwise/kernels/stats/hash.hpp"
#include "layerwise/model/training/descent.hpp"
#include "layerwise/model/training/rate_search.hpp"
#include "layerwise/model/training/step_driver.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Mini-batch gradient descent: the epoch loop, learning-rate search, divergence detection and
// observer calls.
template <Real T>
class Descent {
 public:
  Descent(const Trainer<T>& trainer, DescentState& state, const Run& run)
      : model_(trainer.model),
        state_(state),
        training_(trainer.training),
        x_(trainer.x),
        run_(run),
        driver_(model_, x_, training_, training_.precision),
        traits_(driver_.traits()) {
    rows_ = random_for(training_, Stream::held_out).permutation(x_.all_rows());
    if (run.held_out_share() > 0) {
      if (x_.all_rows() < 2) {
        throw InvalidInput(traits_.name, ": EarlyStopping.held_out = ", run.held_out_share(),
                           " requires at least 2 rows; the input has 1");
      }
      const Index count = std::lround(run.held_out_share() * double(x_.all_rows()));
      held_out_ = model_.hold_out(rows_, std::clamp<Index>(count, 1, x_.all_rows() - 1));
    }
    steps_per_epoch_ = BatchList(rows_, training_.batch).count();
  }

  void fit() {
    restart(0);
    // A process of a distributed run may have had no rows.
    checks_gradients_ = x_.shard().communicator == nullptr;
    plan(0, run_.epochs.value_or(state_.planned_epochs));
    run_.started(progress());  // which may restore a checkpoint
    if (state_.rate == 0) {
      const auto untrained = evaluate(probe_rows());
      state_.untrained_loss = untrained.loss;
      state_.untrained_dead = untrained.dead;
      restart(training_.rate ? *training_.rate : find_rate());
    }
    constexpr int max_attempts = 5;
    for (int attempt = 1;; ++attempt) {
      const auto reason = train({state_.untrained_loss, state_.untrained_dead});
      if (!reason) break;
      if (training_.rate || attempt == max_attempts) throw_diverged(*reason);
      restart(state_.rate / 3);
    }
    if (unchecked_steps_ > 0) check_all_have_gradients();
    run_.finished(progress());
  }

  void resume() {
    plan(state_.epoch, run_.epochs.value_or(training_.epochs_for(steps_per_epoch_)));
    state_.stopped = false;
    // The loss fluctuates near a minimum, so it must also exceed the untrained loss to count as
    // divergence.
    auto start = evaluate(probe_rows());
    start.loss = std::max(start.loss, state_.untrained_loss);
    run_.started(progress());
    if (const auto reason = train(start)) throw_diverged(*reason);
    run_.finished(progress());
  }

 private:
  using DivergenceReason = std::optional<std::string>;

  static constexpr Index max_probe_rows = 256;

  static constexpr double absolute_tolerance = 1e-6;  // for a loss that starts at 0
  static constexpr double max_dead_fraction = 0.9;

  // Returns the size of the evaluation sample, which is small relative to one epoch.
  Index probe_rows() const { return std::clamp<Index>(std::ssize(rows_) / 16, 64, max_probe_rows); }

  void plan(Index first, Index count) { epochs_ = {first, first + count}; }

  void restart(double rate) {
    if (!is_untrained_) model_.restart(random_for(training_, Stream::weights));
    is_untrained_ = true;
    state_ = {.planned_epochs = training_.epochs_for(steps_per_epoch_),
              .rate = rate,
              .untrained_loss = state_.untrained_loss,
              .untrained_dead = state_.untrained_dead};
  }

  Evaluation evaluate(Index max_rows) {
    return evaluate_rows(std::span(rows_).first(std::min<Index>(max_rows, std::ssize(rows_))));
  }

  // At the last step's position, so that a loss that depends on the step is comparable over time.
  Evaluation evaluate_rows(std::span<const Index> rows) {
    const Index last = std::max(get_planned_steps(), epochs_.end * steps_per_epoch_);
    return driver_.evaluate(rows, random_for(training_, Stream::evaluation), {last, last});
  }

  Index get_planned_steps() const { return state_.planned_epochs * steps_per_epoch_; }

  // Makes the updates for `range` of `batches`, after `done` earlier ones.
  double run_updates(const BatchList& batches, Range range, Index done,
                     FunctionRef<double(Index)> get_rate) {
    const double loss = driver_.train(batches, range, random_for(training_, Stream::noise),
                                      {done, get_planned_steps()}, get_rate);
    // Not after one step, since a layer may train its parameters in turns.
    constexpr Index min_steps = 10;
    if (checks_gradients_) unchecked_steps_ += range.size();
    if (unchecked_steps_ >= min_steps) check_all_have_gradients();
    return loss;
  }

  void check_all_have_gradients() {
    checks_gradients_ = false;
    unchecked_steps_ = 0;
    const auto named = model_.get_arrays();
    for (std::size_t a = 0; a < named.names.size(); ++a) {
      if (!named.arrays[a].trains() || named.arrays[a].state->has_gradient) continue;
      throw Error(traits_.name, ": the parameter '", named.names[a],
                  "' gets no gradient; use it in the loss, or name it in training.frozen");
    }
  }

  void save_best_parameters() {
    for (const auto& [values, array_state] : model_.get_arrays().arrays) {
      copy(values, array_state->best.resize(values.rows, values.cols));
    }
  }

  void restore_best_parameters() {
    for (const auto& [values, array_state] : model_.get_arrays().arrays) {
      copy(std::exchange(array_state->best, {}).view(), values);
    }
  }

  DivergenceReason detect_divergence(Evaluation end, Evaluation start) {
    if (!std::isfinite(end.loss)) return "the loss is not finite";
    if (traits_.loss_may_rise) start.loss = end.loss;
    if (end.loss > start.loss + traits_.loss_slack * std::abs(start.loss) + absolute_tolerance) {
      return text("the loss rose from ", start.loss, " to ", end.loss,
                  ", by more than the layer's loss_slack of ", traits_.loss_slack);
    }
    // Sparse units can look dead on a small sample, so confirm on a larger one.
    if (end.dead < max_dead_fraction || start.dead >= max_dead_fraction) return {};
    const double dead = evaluate(64 * max_probe_rows).dead;
    if (dead < max_dead_fraction) return {};
    return text(std::lround(100 * dead), "% of the units are dead");
  }

  [[noreturn]] void throw_diverged(const std::string& reason) const {
    throw Diverged(
        traits_.name, " diverged at rate ", state_.rate, ": ", reason,
        training_.rate ? ". Set a lower training.rate, or leave it unset to search for one" : "");
  }

  double find_rate() {
    DivergenceReason reason;
    const auto found = search_rate(traits_.highest_rate, [&](double rate) {
      restart(rate);
      const auto end = probe(rate);
      const double untrained = state_.untrained_loss;
      reason = detect_divergence(end, {untrained, state_.untrained_dead});
      return Probe{.loss = end.loss,
                   .diverged = reason.has_value(),
                   .learned = end.loss < untrained - traits_.loss_slack * std::abs(untrained)};
    });
    if (!found) {
      throw_diverged(
          text(*reason, ". The learning-rate search failed: training diverged at every rate from ",
               traits_.highest_rate, " to ", state_.rate));
    }
    return *found;
  }

  Evaluation probe(double rate) {
    constexpr Index steps_between_checks = 10;
    const Index probe_steps = std::clamp<Index>(get_planned_steps() / 12, 20, 60);
    const BatchList batches(rows_, training_.batch);
    is_untrained_ = false;
    for (Index done = 0; done < probe_steps;) {
      const Index first = done % batches.count();
      const Range range{first, std::min(first + steps_between_checks, batches.count())};
      const double loss = run_updates(batches, range, done, [=](Index) { return rate; });
      if (!std::isfinite(loss)) return {.loss = loss};
      done += range.size();
    }
    return evaluate(probe_rows());
  }

  DivergenceReason train(Evaluation start) {
    is_untrained_ = false;
    while (state_.epoch < epochs_.end && !state_.stopped) {
      if (!train_epoch()) return "the loss is not finite";
    }
    if (state_.best_epoch > 0) restore_best_parameters();
    state_.best_epoch = 0;
    return detect_divergence(evaluate(probe_rows()), start);
  }

  // Returns the learning rate at `step` of this epoch.
  double rate_at(Index step) const {
    const Index update = state_.updates - state_.step + step;
    const double warmup =
        std::min(double(update + 1) / double(std::max<Index>(training_.warmup_steps, 1)), 1.0);
    const double epochs = double(state_.epoch) + double(step) / double(steps_per_epoch_);
    const double factor =
        training_.custom_schedule
            ? training_.custom_schedule(update, get_planned_steps())
            : training_.rate_factor(epochs / double(std::max<Index>(state_.planned_epochs, 1)));
    if (!at_least(0).contains(factor)) {
      throw InvalidOption(traits_.name, ": training.custom_schedule returned ", factor, " at step ",
                          update, "; allowed: at least 0");
    }
    return state_.rate * warmup * factor;
  }

  void report_steps() {
    auto now = progress();
    now.recent_steps = recent_steps_;
    run_.stepped(now);
  }

  bool train_epoch() {
    term_sums_.clear();
    term_step_count_ = 0;
    auto order = rows_;
    random_for(training_, Stream::order).fork(state_.epoch).shuffle(order);
    const BatchList batches(order, training_.batch);
    while (state_.step < batches.count()) {
      const Range range{state_.step,
                        std::min(state_.step + driver_.get_report_interval(), batches.count())};
      const double sum = run_updates(batches, range, state_.updates, [&](Index update) {
        return rate_at(update - state_.updates + state_.step);
      });
      if (!std::isfinite(sum)) return false;
      if (traits_.loss_comes_with_gradient) {
        state_.loss = (state_.loss * double(batches.start(range.begin)) + sum) /
                      double(batches.start(range.end));
      }
      recent_steps_.swap(driver_.records());
      for (const auto& record : recent_steps_) {
        for (const auto& [name, value] : record.terms) term_sums_[name] += value;
      }
      term_step_count_ += range.size();
      state_.step = range.end;
      state_.updates += range.size();
      if (range.end < batches.count()) report_steps();
    }
    state_.step = 0;
    ++state_.epoch;
    return end_epoch();
  }

  bool end_epoch() {
    if (!traits_.loss_comes_with_gradient) state_.loss = evaluate(probe_rows()).loss;
    if (!std::isfinite(state_.loss)) return false;
    if (!held_out_.empty()) {
      held_out_loss_ = evaluate_rows(held_out_).loss;
      if (!std::isfinite(*held_out_loss_)) return false;
      if (state_.best_epoch == 0 || *held_out_loss_ < state_.best_loss) {
        state_.best_epoch = state_.epoch;
        state_.best_loss = *held_out_loss_;
        save_best_parameters();
      }
    }
    state_.stopped = run_.ended_epoch(progress()) == Verdict::stop;
    report_steps();
    return true;
  }

  std::uint64_t hash_of_rows() const {
    // Each rank would resume from a different step.
    if (x_.shard().communicator != nullptr)
      throw InvalidOption("sharded training has no checkpoints");
    Hash hash;
    hash.add_rows(x_);
    return hash.value();
  }

  Progress progress() const {
    auto terms = term_sums_;
    for (auto& term : terms) term.second /= double(term_step_count_);
    return {.layer = traits_.name,
            .position = run_.position,
            .epoch = state_.epoch,
            .epochs = epochs_.end,
            .step = (state_.epoch - epochs_.begin) * steps_per_epoch_ + state_.step,
            .steps = epochs_.size() * steps_per_epoch_,
            .rows_per_epoch = std::ssize(rows_),
            .steps_per_epoch = steps_per_epoch_,
            .rate = rate_at(state_.step),
            .loss = state_.loss,
            .held_out_loss = held_out_loss_,
            .epochs_since_best = state_.best_epoch > 0 ? state_.epoch - state_.best_epoch : 0,
            .describe = [this](Fields& fields) { model_.describe_all(fields); },
            .hash_of_rows = [this] { return hash_of_rows(); },
            .object = traits_.object,
            .type = traits_.type,
            .terms = std::move(terms)};
  }

  Trainable<T>& model_;
  DescentState& state_;
  const Training& training_;

  const Rows<T>& x_;
  const Run& run_;
  StepDriver<T> driver_;
  const TrainingTraits& traits_;
  /// Training row indices, shuffled, so that any prefix is a random sample.
  std::vector<Index> rows_;
  std::vector<Index> held_out_;
  std::optional<double> held_out_loss_;
  Index steps_per_epoch_ = 0;
  Range epochs_;
  bool is_untrained_ = false;  // no update since `restart`
  bool checks_gradients_ = false;
  Index unchecked_steps_ = 0;
  std::vector<StepRecord> recent_steps_;
  LossTermMap term_sums_;  // over `term_step_count_` steps of this epoch
  Index term_step_count_ = 0;
};

template <Real T>
void Trainer<T>::fit(DescentState& state, const Run& run) const {
  Descent<T>(*this, state, run).fit();
}

template <Real T>
void Trainer<T>::resume(DescentState& state, const Run& run) const {
  Descent<T>(*this, state, run).resume();
}

inline std::vector<Index> make_row_indices(Index count) {
  std::vector<Index> indices(count);
  std::ranges::iota(indices, Index{0});
  return indices;
}

template <Real T>
double Trainer<T>::compute_loss(Index updates) const {
  StepDriver<T> driver(model, x, training, Precision::float32);
  return driver
      .evaluate(make_row_indices(x.rows()), random_for(training, Stream::evaluation),
                {updates, updates})
      .loss;
}

template <Real T>
std::map<std::string, Matrix<T>> Trainer<T>::compute_gradient(Index updates, Index draw) const {
  const auto order = make_row_indices(x.rows());
  StepDriver<T>(model, x, training, training.precision)
      .record_gradient(BatchList(order, training.batch),
                       random_for(training, Stream::evaluation).fork(draw), {updates, updates});
  return collect_gradients(model.get_arrays());
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
