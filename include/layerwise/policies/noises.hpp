#pragma once

#include <string>

#include "layerwise/core/allowed.hpp"
#include "layerwise/core/random.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Input corruption. `corrupt(x, draw, low, high)` returns a noisy `x`; `low` and `high` are the
/// column's minimum and maximum.
template <class N>
concept Noise = requires(const N& noise, float v, Draw<float> draw) {
  { N::name() } -> std::convertible_to<std::string>;
  { noise.corrupt(v, draw, v, v) } -> std::convertible_to<float>;
};

struct NoNoise {
  static constexpr bool keeps_zeros = true;
  static std::string name() { return "NoNoise"; }

  template <Value V>
  V corrupt(V x, Draws<V> auto /*draw*/, V /*low*/, V /*high*/) const {
    return x;
  }
};

/// Sets each input to zero with probability `level`.
struct Masking {
  double level = 0.25;

  static constexpr bool keeps_zeros = true;
  static std::string name() { return "Masking"; }
  void describe(auto& fields) { fields.option("level", level, at_least(0).below(1)); }

  template <Value V>
  V corrupt(V x, Draws<V> auto draw, V /*low*/, V /*high*/) const {
    return math::select(draw.uniform() < math::constant<V>(level), V(0), x);
  }
};

/// Adds Gaussian noise with standard deviation `level`, in the units of the rescaled input.
struct GaussianNoise {
  double level = 0.3;

  static std::string name() { return "GaussianNoise"; }
  void describe(auto& fields) { fields.option("level", level, at_least(0)); }

  template <Value V>
  V corrupt(V x, Draws<V> auto draw, V /*low*/, V /*high*/) const {
    return x + math::constant<V>(level) * draw.normal();
  }
};

/// With probability `level`, sets an input to its column's minimum or maximum.
struct SaltAndPepper {
  double level = 0.1;

  static std::string name() { return "SaltAndPepper"; }
  void describe(auto& fields) { fields.option("level", level, at_least(0).below(1)); }

  template <Value V>
  V corrupt(V x, Draws<V> auto draw, V low, V high) const {
    const V u = draw.uniform();
    const V extreme = math::select(u < math::constant<V>(level / 2), low, high);
    return math::select(u < math::constant<V>(level), extreme, x);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
