#pragma once

// Each thread inside OpenBLAS needs one of its work buffers. OpenBLAS crashes if its buffer table
// is full, and retries forever if a buffer cannot be mapped.

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <thread>
#include <vector>

#include "layerwise/kernels/cblas.hpp"

// NOLINTBEGIN(readability-redundant-declaration): only OpenBLAS's own <cblas.h> has these
extern "C" {
int openblas_get_num_threads();
void openblas_set_num_threads(int num_threads);
int openblas_get_parallel();
char* openblas_get_config();
char* openblas_get_corename();
}
// NOLINTEND(readability-redundant-declaration)

namespace layerwise::process {

inline constexpr std::size_t blas_buffer_mib = 129;  // maximum size in OpenBLAS's usual builds

// The table has max(2 * MAX_THREADS, 50) slots, of which MAX_THREADS are for OpenBLAS's own pool.
inline int blas_thread_limit(const char* config) {
  constexpr const char* key = "MAX_THREADS=";
  constexpr int min_table_size = 50;
  const char* found = std::strstr(config, key);
  const int pool_size =
      found == nullptr ? 0 : int(std::strtol(found + std::strlen(key), nullptr, 10));
  return std::max(pool_size, min_table_size - pool_size);
}

// The serial build may have no lock on its buffer table, and does not report whether it has one.
inline bool is_blas_thread_safe() { return openblas_get_parallel() != 0; }

inline int blas_thread_limit() {
  static const int limit = is_blas_thread_safe() ? blas_thread_limit(openblas_get_config()) : 1;
  return limit;
}

// Whether `ulimit -v` or `ulimit -d` can make the mapping of a buffer fail.
inline bool is_memory_limited() {
  rlimit space{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &space);
  getrlimit(RLIMIT_DATA, &data);
#ifdef __linux__
  return space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
#else
  return false;
#endif
}

inline bool has_room_for_buffers(int count) {
  if (count <= 0) return true;
  const std::size_t bytes = count * blas_buffer_mib << 20U;
  void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return mapping != MAP_FAILED && munmap(mapping, bytes) == 0;
}

// Waits until the threads of OpenBLAS's own pool have started, since each takes a buffer then.
inline void wait_for_pool_buffers(int thread_count) {
  if (thread_count <= 1 || openblas_get_parallel() != 1) return;
  if (!has_room_for_buffers(thread_count)) {
    // A thread may never get its buffer, so a call that needs them all could hang.
    return std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  constexpr int size = 1 << 14;  // enough for OpenBLAS to use every thread
  std::vector<float> vectors(2 * size);
  cblas_saxpy(size, 1, vectors.data(), 1, vectors.data() + size, 1);
}

// Makes OpenBLAS map a buffer, which it keeps for later calls. Returns false if there is no room.
inline bool map_blas_buffer() {
  wait_for_pool_buffers(openblas_get_num_threads());
  if (!has_room_for_buffers(1)) return false;
  const float in = 0;
  float out = 0;
  cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, 1, 1, 1, &in, 1, 0, &out, 1);
  return true;
}

#ifdef __GLIBC__

// At exit, OpenBLAS joins its pool threads, and hangs if one is still retrying to map its buffer.
// The process then ends just before that, after the program's own static destructors.
class BlasExitGuard {
 public:
  BlasExitGuard() {
    if (!is_memory_limited() || openblas_get_parallel() != 1) return;
    thread_count_ = openblas_get_num_threads();
    if (thread_count_ > 1) on_exit(exit_if_pool_is_stuck, this);
  }

 private:
  static void exit_if_pool_is_stuck(int status, void* guard) {
    const int thread_count = static_cast<const BlasExitGuard*>(guard)->thread_count_;
    if (has_room_for_buffers(thread_count)) return;
    wait_for_pool_buffers(thread_count);
    if (has_room_for_buffers(1)) return;
    std::cout.flush();
    std::clog.flush();
    std::fflush(nullptr);
    std::_Exit(status);
  }

  int thread_count_ = 1;
};

[[gnu::init_priority(101)]] inline const BlasExitGuard blas_exit_guard;

#endif

}  // namespace layerwise::process
