#pragma once

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "layerwise/core/error.hpp"
#include "layerwise/kernels/parallel/blas_buffers.hpp"

namespace layerwise::process {

// Whether this thread holds a permit to call OpenBLAS.
[[gnu::visibility("default")]] inline thread_local bool has_blas_permit = false;

// RAII guard on a counting semaphore that limits concurrent OpenBLAS calls to the size of its
// buffer table. While any permit is held, OpenBLAS's own thread pool is disabled, to avoid
// oversubscription.
class BlasSemaphoreGuard {
 public:
  enum class Mode { non_blocking, blocking };

  // Acquires up to `threads` permits, including this thread's. With `Mode::blocking` it waits for
  // at least one, and throws Error if no buffer can be mapped.
  BlasSemaphoreGuard(int threads, Mode mode) {
    const int requested_count = had_permit_ ? threads - 1 : threads;
    if (requested_count == 0) {
      if (mode == Mode::blocking && has_memory_limit()) require_room_for_team();
      return;
    }
    while ((acquired_count_ = acquire(requested_count, mode)) == 0 && mode == Mode::blocking) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    has_blas_permit = count() > 0;
  }

  ~BlasSemaphoreGuard() {
    if (acquired_count_ == 0) return;
    has_blas_permit = had_permit_;
    State& shared = state();
    const std::scoped_lock lock(shared.mutex);
    // In a child that was forked after the acquisition, the count has been reset.
    shared.acquired_count = std::max(0, shared.acquired_count - acquired_count_);
    if (shared.acquired_count == 0 && shared.pool_threads > 1)
      openblas_set_num_threads(shared.pool_threads);
  }

  BlasSemaphoreGuard(const BlasSemaphoreGuard&) = delete;
  BlasSemaphoreGuard& operator=(const BlasSemaphoreGuard&) = delete;

  int count() const { return acquired_count_ + (had_permit_ ? 1 : 0); }

 private:
  struct State {
    std::mutex mutex;
    int acquired_count = 0;
    bool has_buffer = false;  // whether one is known to be mapped, under a memory limit
    int pool_threads = 1;     // the user's setting
  };

  [[gnu::visibility("default")]] static State& state() {
    static State& shared = *new State;  // outlives every static object that might compute
    [[maybe_unused]] static const int registered =
        pthread_atfork([] { shared.mutex.lock(); }, [] { shared.mutex.unlock(); },
                       [] {
                         if (!has_blas_permit) shared.acquired_count = 0;
                         shared.mutex.unlock();
                       });
    return shared;
  }

  static bool has_memory_limit() {
    static const bool is_limited = is_memory_limited();
    return is_limited;
  }

  [[noreturn]] static void throw_no_room() {
    throw Error("OpenBLAS needs ", blas_buffer_mib,
                " MiB of address space for a product, and the limit on this process (ulimit -v "
                "or -d) leaves less; raise the limit, or set OPENBLAS_NUM_THREADS=1, since each "
                "thread of OpenBLAS's own takes as much");
  }

  // Returns how many of `count` permits a memory limit allows. Only the first buffer can be mapped
  // in advance. Each further permit needs room for its buffer, for `require_room_for_team` after
  // that is mapped, and for as much data.
  static int get_permits_within_limit(int count, Mode mode) {
    State& shared = state();
    if (!shared.has_buffer && (mode == Mode::blocking || has_room_for_buffers(4))) {
      shared.has_buffer = map_blas_buffer();
      if (!shared.has_buffer && mode == Mode::blocking) throw_no_room();
    }
    if (!shared.has_buffer) return 0;
    while (!has_room_for_buffers(3 * (count - 1))) --count;
    return count;
  }

  // Throws Error if a job has used the room that was free when its team got its permits. The check
  // costs as much as a small product, so with over 1 GiB to spare it runs once per millisecond.
  [[gnu::noinline]] static void require_room_for_team() {
    constexpr int spare_count = 8;
    thread_local std::chrono::steady_clock::time_point next_check;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_check) return;
    State& shared = state();
    const std::scoped_lock lock(shared.mutex);
    const int needed_count = shared.acquired_count - 1;
    if (needed_count <= 0) return;
    if (has_room_for_buffers(needed_count + spare_count)) {
      next_check = now + std::chrono::milliseconds(1);
    } else if (!has_room_for_buffers(needed_count)) {
      throw_no_room();
    }
  }

  [[gnu::noinline]] static int acquire(int requested_count, Mode mode) {
    State& shared = state();
    const std::scoped_lock lock(shared.mutex);
    // One spare permit beyond the largest team, so that a long job cannot starve other callers.
    const int spare_count = requested_count == 1 && is_blas_thread_safe() ? 1 : 0;
    int total =
        std::min(shared.acquired_count + requested_count, blas_thread_limit() + spare_count);
    if (has_memory_limit()) total = get_permits_within_limit(total, mode);
    const int granted = total - shared.acquired_count;
    if (granted <= 0) return 0;
    // In OpenBLAS's OpenMP build, the setter would change OpenMP's thread count.
    if (shared.acquired_count == 0 && openblas_get_parallel() == 1) {
      shared.pool_threads = openblas_get_num_threads();
      if (shared.pool_threads > 1) openblas_set_num_threads(1);
    }
    shared.acquired_count += granted;
    return granted;
  }

  bool had_permit_ = has_blas_permit;
  int acquired_count_ = 0;
};

}  // namespace layerwise::process
