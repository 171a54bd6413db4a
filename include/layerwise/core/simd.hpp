#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A SIMD vector of the widest available register size.
template <Real T>
using Pack = xsimd::batch<T>;

// For packs of doubles, xsimd's exp, tanh and erf cast the argument to an integer, which is
// undefined behaviour if it is huge or NaN. All saturate beyond +-1,000, so the argument is
// clamped.
template <class Arch>
struct detail::Maths<xsimd::batch<double, Arch>> : DefaultMaths<xsimd::batch<double, Arch>> {
  using V = xsimd::batch<double, Arch>;

  static V exponential(V a) {
    return math::select(xsimd::isnan(a), a, xsimd::exp(clamp_argument(a)));
  }
  static V hyperbolic_tangent(V a) {
    return math::select(xsimd::isnan(a), a, xsimd::tanh(clamp_argument(a)));
  }
  static V error_function(V a) {
    return math::select(xsimd::isnan(a), a, xsimd::erf(clamp_argument(a)));
  }
  static V clamp_argument(V a) {
    return math::select(xsimd::isnan(a), V(0), math::clamp(a, V(-1000), V(1000)));
  }
};

namespace detail {

/// Returns {0, 1, 2, ...}.
template <Real T>
Pack<T> lane_numbers() {
  static constexpr std::array<T, 16> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  static_assert(Pack<T>::size <= numbers.size());
  return Pack<T>::load_unaligned(numbers.data());
}

#ifdef __AVX512F__

/// Masked load of `count` values; the other lanes are zero.
template <Real T>
Pack<T> load_first(const T* from, Index count) {
  const auto mask = (1U << static_cast<unsigned>(count)) - 1U;
  if constexpr (std::same_as<T, float>) {
    return _mm512_maskz_loadu_ps(static_cast<__mmask16>(mask), from);
  } else {
    return _mm512_maskz_loadu_pd(static_cast<__mmask8>(mask), from);
  }
}

template <Real T>
void store_first(T* to, Index count, Pack<T> value) {
  const auto mask = (1U << static_cast<unsigned>(count)) - 1U;
  if constexpr (std::same_as<T, float>) {
    _mm512_mask_storeu_ps(to, static_cast<__mmask16>(mask), value);
  } else {
    _mm512_mask_storeu_pd(to, static_cast<__mmask8>(mask), value);
  }
}

#elifdef __AVX__

template <Real T>
Pack<T> load_first(const T* from, Index count) {
  const auto mask = __m256i((lane_numbers<T>() < Pack<T>(T(count))).data);
  if constexpr (std::same_as<T, float>) {
    return _mm256_maskload_ps(from, mask);
  } else {
    return _mm256_maskload_pd(from, mask);
  }
}

template <Real T>
void store_first(T* to, Index count, Pack<T> value) {
  const auto mask = __m256i((lane_numbers<T>() < Pack<T>(T(count))).data);
  if constexpr (std::same_as<T, float>) {
    _mm256_maskstore_ps(to, mask, value);
  } else {
    _mm256_maskstore_pd(to, mask, value);
  }
}

#else

// Kept out of line, as every element-wise loop has several of them.
template <Real T>
[[gnu::noinline]] Pack<T> load_first(const T* from, Index count) {
  std::array<T, Pack<T>::size> lanes{};
  for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = Index(i) < count ? from[i] : T{0};
  return Pack<T>::load_unaligned(lanes.data());
}

template <Real T>
[[gnu::noinline]] void store_first(T* to, Index count, Pack<T> value) {
  std::array<T, Pack<T>::size> lanes{};
  value.store_unaligned(lanes.data());
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    if (Index(i) < count) to[i] = lanes[i];
  }
}

#endif

template <Real T>
T sum_lanes(Pack<T> value) {
#if XSIMD_VERSION_MAJOR >= 9
  return xsimd::reduce_add(value);
#else
  return xsimd::hadd(value);
#endif
}

/// Returns a mask whose bit i is lane i of `condition`.
template <Real T>
std::uint32_t lane_mask(xsimd::batch_bool<T> condition) {
#ifdef __AVX512F__
  return condition.data;
#elifdef __AVX__
  return sizeof(T) == 4 ? _mm256_movemask_ps(__m256(condition.data))
                        : _mm256_movemask_pd(__m256d(condition.data));
#else
  static_assert(Pack<T>::size <= 16, "lane_mask supports vectors of up to 512 bits");
  static constexpr auto bits = [] {
    std::array<T, Pack<T>::size> powers{};
    for (std::size_t lane = 0; lane < powers.size(); ++lane) powers[lane] = T(1U << lane);
    return powers;
  }();
  return std::uint32_t(
      sum_lanes<T>(xsimd::select(condition, Pack<T>::load_unaligned(bits.data()), Pack<T>(0))));
#endif
}

inline constexpr Index mask_size = 64;

/// Returns a 64-bit mask, from `compare(first)` on each pack of 64 consecutive values.
template <Real T>
[[gnu::always_inline]] inline std::uint64_t mask_of(std::invocable<Index> auto compare) {
  std::uint64_t mask = 0;
#pragma GCC unroll 8
  for (std::size_t first = 0; first < mask_size; first += Pack<T>::size) {
    mask |= std::uint64_t{lane_mask<T>(compare(Index(first)))} << first;
  }
  return mask;
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
