#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "layerwise/core/build.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// RAII guard that sets this thread's floating-point control register (MXCSR) to `mode`.
class FloatMode {
 public:
#ifdef __SSE2__
  static constexpr unsigned flush_denormals = 0x8040;  // flush-to-zero and denormals-are-zero
  static unsigned current() { return _mm_getcsr(); }
  static void set(unsigned mode) { _mm_setcsr(mode); }
#else
  static constexpr unsigned flush_denormals = 0;
  static unsigned current() { return 0; }
  static void set(unsigned /*mode*/) {}
#endif

  explicit FloatMode(unsigned mode) { set(mode); }
  ~FloatMode() { set(saved_); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
  unsigned saved_ = current();
};

/// RAII guard that flushes denormals to zero on this thread. Decaying moments and saturated units
/// produce denormals in long runs, which are up to 100 times slower on many processors.
class FlushDenormals : detail::FloatMode {
 public:
  FlushDenormals() : FloatMode(current() | flush_denormals) {}
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
