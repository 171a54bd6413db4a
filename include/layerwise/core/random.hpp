#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "layerwise/core/numbers.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// The finaliser of SplitMix64 (Steele, Lea and Flood 2014). Saved row keys depend on it.
inline std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31U;
}

}  // namespace detail

/// Counter-based random number generator: each value is a pure function of the stream's key and a
/// position. It vectorises, is independent of the thread count, and has no state to save.
class Random {
 public:
  explicit Random(std::int64_t seed = 0) : key_(mix(static_cast<std::uint64_t>(seed))) {}

  /// Returns an independent stream for each `branch`.
  Random fork(Index branch) const { return Random(static_cast<std::int64_t>(bits(~branch))); }

  /// Returns 64 random bits for `position`.
  std::uint64_t bits(Index position) const {
    return mix(key_ + golden * static_cast<std::uint64_t>(position));
  }

  /// Returns a uniform integer in [0, bound). The modulo bias, `bound` / 2^64, is negligible.
  Index below(Index bound, Index position) const {
    return static_cast<Index>(bits(position) % static_cast<std::uint64_t>(bound));
  }

  /// Returns a uniform value in (0, 1), in steps of 2^-23. The lanes of a pack use consecutive
  /// positions. The period is 2^32 positions: fork for more.
  template <Value V>
  V uniform(Index position) const {
    const auto first = static_cast<std::uint32_t>(position);
    if constexpr (Real<V>) {
      return (static_cast<V>(scramble(first) >> 9U) + V(0.5)) * V(0x1p-23);
    } else {
      // GNU vector extensions, since xsimd has no 32-bit integer pack with the lane count of a pack
      // of doubles.
      using T = V::value_type;
      using Words [[gnu::vector_size(4 * V::size)]] = std::conditional_t<Real<T>, std::uint32_t, T>;
      using Signed [[gnu::vector_size(4 * V::size)]] = std::conditional_t<Real<T>, std::int32_t, T>;
      using Reals [[gnu::vector_size(sizeof(V))]] = T;
      Words counters{};
      std::memcpy(&counters, lane_offsets.data(), sizeof counters);
      const Words words = scramble(counters + first) >> 9U;
      const Reals reals = __builtin_convertvector(__builtin_convertvector(words, Signed), Reals);
      return (V(reals) + V(0.5)) * V(0x1p-23);
    }
  }

  /// Returns a standard normal value (Box and Muller 1958).
  template <Value V>
  V normal(Index position) const {
    const V radius = math::sqrt(V(-2) * math::log(uniform<V>(position)));
    const V angle = fork(0).uniform<V>(position) - V(0.5);
    return radius * half_turn_sine(angle * math::constant<V>(std::numbers::pi));
  }

  /// Returns a random permutation of 0 to `count` - 1.
  std::vector<Index> permutation(Index count) const {
    std::vector<Index> order(count);
    std::ranges::iota(order, Index{0});
    shuffle(order);
    return order;
  }

  /// Shuffles `items` in place (Fisher-Yates).
  void shuffle(std::vector<Index>& items) const {
    for (Index i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[below(i + 1, i)]);
  }

 private:
  static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15U;
  static constexpr std::array<std::uint32_t, 16> lane_offsets{0, 1, 2,  3,  4,  5,  6,  7,
                                                              8, 9, 10, 11, 12, 13, 14, 15};

  // The SplitMix64 output function.
  static std::uint64_t mix(std::uint64_t z) { return detail::mix_bits(z + golden); }

  // MurmurHash3's finaliser, applied once with each half of the key, so that no stream is a shifted
  // copy of another.
  template <class Word>
  Word scramble(Word x) const {
    const auto avalanche = [](Word z) {
      z = (z ^ (z >> 16U)) * 0x85ebca6bU;
      z = (z ^ (z >> 13U)) * 0xc2b2ae35U;
      return z ^ (z >> 16U);
    };
    return avalanche(avalanche(x + static_cast<std::uint32_t>(key_)) ^
                     static_cast<std::uint32_t>(key_ >> 32U));
  }

  // sin(x) by Taylor series, accurate to 6e-8 for |x| <= pi / 2.
  template <Value V>
  static V half_turn_sine(V x) {
    const V square = x * x;
    const auto term = [&](double divisor, V rest) {
      return V(1) - square * math::constant<V>(1 / divisor) * rest;
    };
    return x * term(6, term(20, term(42, term(72, term(110, V(1))))));
  }

  std::uint64_t key_;
};

/// A generator for one element position: each call returns a value from a new substream.
template <Value V>
class Draw {
 public:
  Draw(Random random, Index position) : random_(random), position_(position) {}

  V uniform() { return next().template uniform<V>(position_); }
  V normal() { return next().template normal<V>(position_); }

 private:
  Random next() { return random_.fork(calls_++); }

  Random random_;
  Index position_;
  Index calls_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI
