#pragma once

#include <omp.h>

#include <string>
#include <string_view>

#include "layerwise/core/numbers.hpp"
#include "layerwise/kernels/cblas.hpp"
#include "layerwise/kernels/parallel/blas_semaphore.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// Returns the one of two CBLAS routines that takes `T`.
template <Real T>
constexpr auto select_routine(auto* for_float, auto* for_double) {
  if constexpr (std::same_as<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

/// Returns the name of the kernel set that OpenBLAS selected, such as "Haswell".
inline std::string_view blas_core() { return openblas_get_corename(); }

// Returns the SIMD width of the kernel set `name`. Single-target builds report it in upper case.
inline std::size_t vector_bytes_of_core(std::string_view name) {
  std::string core(name);
  for (char& letter : core) letter |= ' ';  // ASCII's lower case, whatever the locale
  if (core == "skylakex" || core == "cooperlake" || core == "sapphirerapids") return 64;
  return core == "haswell" || core == "zen" || core == "sandybridge" ? 32 : 16;
}

/// Returns the SIMD width of OpenBLAS's kernels in bytes, inferred from their name.
inline std::size_t blas_vector_bytes() {
  static const std::size_t bytes = detail::vector_bytes_of_core(blas_core());
  return bytes;
}

/// RAII guard required around every OpenBLAS call. It reserves a work buffer for this thread and
/// makes OpenBLAS single-threaded. The last guard restores the user's thread count.
class SerialBlas {
 public:
  SerialBlas() {
    if (outer_threads_ > 1) omp_set_num_threads(1);
  }

  ~SerialBlas() {
    if (outer_threads_ > 1) omp_set_num_threads(outer_threads_);
  }

  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;

 private:
  // OpenBLAS's OpenMP build uses OpenMP's thread count, and hangs if it is granted fewer threads.
  static bool follows_openmp() { return openblas_get_parallel() == 2; }

  process::BlasSemaphoreGuard permit_{1, process::BlasSemaphoreGuard::Mode::blocking};
  int outer_threads_ = follows_openmp() ? omp_get_max_threads() : 1;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
