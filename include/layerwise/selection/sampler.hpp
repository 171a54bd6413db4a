#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "layerwise/core/error.hpp"
#include "layerwise/core/random.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class Sampling {
  random,       // independent trials
  quasi_random  // a scrambled Halton sequence
};

/// Draws the hyperparameters of one trial. Each call is a new dimension of the search space, and
/// its result depends only on the seed, the trial index and the number of earlier calls. Each
/// method throws InvalidOption for an invalid range.
class Sampler {
 public:
  Sampler(Random random, Index trial, Sampling sampling)
      : random_(random), trial_(trial), sampling_(sampling) {}

  /// Returns a uniform value in [low, high].
  double uniform(double low, double high) {
    check("uniform", low, high, std::isfinite(high - low), "finite numbers");
    return std::min(low + (high - low) * unit(), high);
  }

  /// Returns a log-uniform value in [low, high].
  double log_uniform(double low, double high) {
    check("log_uniform", low, high, low > 0 && std::isfinite(high), "finite numbers above 0");
    return std::clamp(std::exp(uniform(std::log(low), std::log(high))), low, high);
  }

  /// Returns a uniform integer in [low, high].
  Index integer(Index low, Index high) {
    check("integer", low, high, -max_magnitude <= low && high <= max_magnitude,
          "numbers within 2^52 of 0");
    return std::min(low + static_cast<Index>(double(high - low + 1) * unit()), high);
  }

  /// Returns a rounded log-uniform value in [low, high].
  Index log_integer(Index low, Index high) {
    check("log_integer", low, high, low > 0 && high <= max_magnitude, "numbers from 1 to 2^52");
    const Index nearest = std::llround(log_uniform(double(low) - 0.5, double(high) + 0.5));
    return std::clamp(nearest, low, high);
  }

  /// Returns one of `items`, uniformly.
  template <class Item>
  Item choice(std::initializer_list<Item> items) {
    if (items.size() == 0) throw InvalidOption("a choice needs at least one item");
    return items.begin()[integer(0, std::ssize(items) - 1)];
  }

 private:
  static constexpr Index max_magnitude = Index{1} << 52;

  static void check(const char* name, auto low, auto high, bool fits, const char* allowed) {
    if (fits && low <= high) return;
    throw InvalidOption(name, " got ", low, " to ", high, "; allowed: ", allowed,
                        ", the lower first");
  }

  // Uniform from 0 to 1.
  double unit() {
    const Random stream = random_.fork(dimension_++);
    const double jitter = double(stream.bits(trial_) >> 11U) * 0x1p-53;
    if (sampling_ == Sampling::random) return jitter;
    // The radical inverse of the trial index in a prime base, with each digit randomly permuted.
    next_prime();
    double value = 0;
    double weight = 1;
    for (Index rest = trial_, digit = 0; weight > 1e-7; rest /= base_, ++digit) {
      weight /= double(base_);
      value += weight * double(stream.fork(digit).permutation(base_)[rest % base_]);
    }
    return value + weight * jitter;
  }

  void next_prime() {
    ++base_;
    for (Index divisor = 2; divisor * divisor <= base_; ++divisor) {
      if (base_ % divisor == 0) return next_prime();
    }
  }

  Random random_;
  Index trial_;
  Sampling sampling_;
  Index dimension_ = 0;
  Index base_ = 1;
};

}  // namespace layerwise::inline LAYERWISE_ABI
