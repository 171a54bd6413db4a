#pragma once

#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/random.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Learning-rate schedule. Each decaying one reaches 1/20 of the initial rate at the last planned
/// epoch, and stays there.
enum class Schedule {
  automatic,  // constant if a rate is given, linear if it is found
  constant,
  linear,
  cosine,
  inverse_time,
  custom  // set by `custom_schedule`
};

/// Precision of the operands of matrix products in training. Weights and accumulators keep full
/// precision.
enum class Precision {
  float32,  // no rounding, so double in a layer of doubles
  bfloat16,
  fastest  // bfloat16 where it is available and faster
};

/// The options of gradient descent.
///
/// By default, `epochs` is 10, or enough for 1,000 steps, up to 200; 0 leaves the initial weights.
/// `batch` is a maximum: an epoch's batches are equal in size, within one row. `rate` applies to
/// the loss summed over a row and averaged over the batch. `seed` determines the initial weights,
/// the row order and the noise.
struct Training {
  std::optional<Index> epochs{};  // by default 10, and more on a small set
  Index batch = 128;
  std::optional<double> rate{};  // learning rate; by default found by search
  Schedule schedule = Schedule::automatic;
  std::int64_t seed = 0;
  Precision precision = Precision::float32;
  std::optional<Index> most_updates{};  // caps the epochs, to a minimum of 1
  /// Each update multiplies every weight matrix by 1 - rate * weight_decay, whatever the update
  /// rule.
  double weight_decay = 0;
  /// Clips the L2 norm of each step's whole gradient to this value.
  std::optional<double> max_gradient_norm{};
  Index warmup_steps = 0;  // over which the learning rate rises linearly
  /// Replaces `schedule`: returns the learning-rate multiplier, given the number of earlier updates
  /// and the planned number. It is not saved.
  std::function<double(Index, Index)> custom_schedule{};
  /// The parameters or modules that do not train, named as in `parameters()`, such as "network.0".
  std::vector<std::string> frozen{};

  static constexpr Index max_epochs = 1'000'000'000;

  [[gnu::noinline, gnu::cold]] void describe(Fields& fields) {
    fields.option("epochs", epochs, at_least(0).at_most(max_epochs));
    fields.option("batch", batch, at_least(1).at_most(1 << 20));
    fields.option("rate", rate, above(0));
    Schedule listed_schedule = custom_schedule ? Schedule::custom : schedule;
    fields.choice("schedule", listed_schedule,
                  {"automatic", "constant", "linear", "cosine", "inverse_time", "custom"});
    if (fields.loads()) schedule = listed_schedule;
    fields.option("seed", seed);
    fields.choice("precision", precision, {"float32", "bfloat16", "fastest"});
    if (fields.has("most_updates", most_updates.has_value())) {
      fields.option("most_updates", most_updates, at_least(1));
    }
    if (fields.has("weight_decay", weight_decay != 0))
      fields.option("weight_decay", weight_decay, at_least(0));
    if (fields.has("max_gradient_norm", max_gradient_norm.has_value())) {
      fields.option("max_gradient_norm", max_gradient_norm, above(0));
    }
    if (fields.has("warmup_steps", warmup_steps != 0))
      fields.option("warmup_steps", warmup_steps, at_least(0));
    if (!fields.has("frozen.count", !frozen.empty())) return;
    Index frozen_count = std::ssize(frozen);
    fields.option("frozen.count", frozen_count, at_least(0).at_most(1 << 16));
    frozen.resize(frozen_count);
    for (Index i = 0; i < frozen_count; ++i) fields.option(text("frozen.", i), frozen[i]);
  }

  Index epochs_for(Index steps_per_epoch) const {
    constexpr Index min_steps = 1000;
    const Index epoch_count =
        epochs.value_or(std::clamp<Index>(detail::divide_up(min_steps, steps_per_epoch), 10, 200));
    if (!most_updates) return epoch_count;
    return std::min(epoch_count, std::max<Index>(*most_updates / steps_per_epoch, 1));
  }

  /// Returns the learning-rate multiplier when the fraction `done` of the planned training is
  /// complete.
  double rate_factor(double done) const {
    constexpr double final_factor = 0.05;
    done = std::min(done, 1.0);
    switch (schedule == Schedule::automatic && rate ? Schedule::constant : schedule) {
      case Schedule::constant: return 1;
      case Schedule::custom:
        throw InvalidOption(
            "training.schedule is custom, but training.custom_schedule is empty. A function is not "
            "saved: "
            "construct the layer with it, and resume from a checkpoint");
      case Schedule::cosine:
        return final_factor + (1 - final_factor) * (1 + std::cos(std::numbers::pi * done)) / 2;
      case Schedule::inverse_time: return 1 / (1 + (1 / final_factor - 1) * done);
      default: return 1 - (1 - final_factor) * done;
    }
  }
};

namespace detail {

// The independent random streams of one training seed.
enum class Stream { weights, held_out, order, noise, evaluation };

inline Random random_for(const Training& training, Stream which) {
  return Random(training.seed).fork(static_cast<Index>(which));
}

// The state needed to resume training, besides the parameters. The random streams are derived from
// the counters.
struct DescentState {
  Index planned_epochs = 0;
  Index epoch = 0;
  Index step = 0;  // within the epoch
  Index updates = 0;
  double rate = 0;  // initial learning rate
  double untrained_loss = 0;
  double untrained_dead = 0;
  double loss = 0;  // mean per row, over the current or last epoch
  Index best_epoch = 0;
  double best_loss = 0;
  bool stopped = false;

  void describe(Fields& fields) {
    constexpr auto any_count = at_least(0).at_most(1e18);
    fields.learned("planned_epochs", planned_epochs, at_least(0).at_most(Training::max_epochs));
    fields.learned("epoch", epoch, any_count);
    fields.learned("step", step, any_count);
    fields.learned("updates", updates, any_count);
    fields.learned("rate", rate, at_least(0));
    fields.learned("untrained_loss", untrained_loss);
    fields.learned("untrained_dead", untrained_dead);
    fields.learned("loss", loss);
    fields.learned("best_epoch", best_epoch, any_count);
    fields.learned("best_loss", best_loss);
    fields.learned("stopped", stopped);
  }
};

}  // namespace detail
}  // namespace layerwise::inline LAYERWISE_ABI
