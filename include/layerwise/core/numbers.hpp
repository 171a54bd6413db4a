#pragma once

// Scalar types and element-wise maths, independent of any SIMD library.

#include <cmath>
#include <concepts>
#include <cstdint>

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The type of every size and index. Signed, so that differences and `int` operands are safe.
using Index = std::int64_t;

/// The types that layers compute in.
template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

/// A scalar, or a scalar-like type such as a SIMD pack. Such a type defines `value_type`,
/// arithmetic and comparisons, and provides by argument-dependent lookup `select` and whichever of
/// `abs`, `sqrt`, `exp`, `log`, `log1p`, `tanh` and `erf` are called on it.
template <class V>
concept Value = Real<V> || (Real<typename V::value_type> && requires(V a, V b) {
                  { select(a < b, a, b) } -> std::same_as<V>;
                });

/// A random number generator that returns a new `V` on each call.
template <class D, class V>
concept Draws = requires(D& draw) {
  { draw.uniform() } -> std::same_as<V>;
  { draw.normal() } -> std::same_as<V>;
};

namespace detail {

// Dispatches to a Value's own functions by argument-dependent lookup, or to std:: for a scalar.
template <Value V>
struct DefaultMaths {
  // clang-format off
  static V absolute(V a) { using std::abs; return abs(a); }
  static V root(V a) { using std::sqrt; return sqrt(a); }
  static V exponential(V a) { using std::exp; return exp(a); }
  static V logarithm(V a) { using std::log; return log(a); }
  static V logarithm_one_plus(V a) { using std::log1p; return log1p(a); }
  static V hyperbolic_tangent(V a) { using std::tanh; return tanh(a); }
  static V error_function(V a) { using std::erf; return erf(a); }
  // clang-format on
  static V choose(auto condition, V a, V b) { return select(condition, a, b); }
};

// Specialised for types whose own functions need a workaround, or that have a `logistic` and a
// `soft_rectifier` of their own.
template <Value V>
struct Maths : DefaultMaths<V> {};

}  // namespace detail

/// Element-wise functions on any Value, so that one policy serves scalars and SIMD packs.
namespace math {

template <Value V>
V constant(double value) {
  if constexpr (Real<V>) {
    return static_cast<V>(value);
  } else {
    return V(static_cast<V::value_type>(value));
  }
}

template <class Condition, Value V>
V select(Condition condition, V if_true, V if_false) {
  if constexpr (Real<V>) {
    return condition ? if_true : if_false;
  } else {
    return detail::Maths<V>::choose(condition, if_true, if_false);
  }
}

template <Value V>
V abs(V a) {
  return detail::Maths<V>::absolute(a);
}

template <Value V>
V sqrt(V a) {
  return detail::Maths<V>::root(a);
}

template <Value V>
V exp(V a) {
  return detail::Maths<V>::exponential(a);
}

template <Value V>
V log(V a) {
  return detail::Maths<V>::logarithm(a);
}

template <Value V>
V log1p(V a) {
  return detail::Maths<V>::logarithm_one_plus(a);
}

template <Value V>
V tanh(V a) {
  return detail::Maths<V>::hyperbolic_tangent(a);
}

template <Value V>
V erf(V a) {
  return detail::Maths<V>::error_function(a);
}

/// Propagates a NaN in `a`, so that divergence stays detectable.
template <Value V>
V max(V a, V b) {
  return math::select(a < b, b, a);
}

template <Value V>
V min(V a, V b) {
  return math::select(a > b, b, a);
}

template <Value V>
V clamp(V a, V low, V high) {
  return math::min(math::max(a, low), high);
}

template <Value V>
V sigmoid(V a) {
  if constexpr (requires { detail::Maths<V>::logistic(a); }) return detail::Maths<V>::logistic(a);
  return V(1) / (V(1) + math::exp(-a));
}

template <Value V>
V softplus(V a) {
  if constexpr (requires { detail::Maths<V>::soft_rectifier(a); })
    return detail::Maths<V>::soft_rectifier(a);
  return math::max(a, V(0)) + math::log1p(math::exp(-math::abs(a)));
}

}  // namespace math

/// The support of a loss's or a unit's distribution.
enum class Domain { real, non_negative, unit_interval };

/// Clamps `mapped` to the domain `D`. New data may lie outside the range seen at fit.
template <Domain D, Value V>
V clamp_into(V mapped) {
  if constexpr (D != Domain::real) mapped = math::max(mapped, V(0));
  if constexpr (D == Domain::unit_interval) mapped = math::min(mapped, V(1));
  return mapped;
}

}  // namespace layerwise::inline LAYERWISE_ABI
