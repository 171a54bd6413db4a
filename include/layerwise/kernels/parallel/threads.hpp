#pragma once

#include <omp.h>

#include <exception>
#include <vector>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/core/matrix.hpp"
#include "layerwise/kernels/blas.hpp"
#include "layerwise/kernels/parallel/denormals.hpp"
#include "layerwise/kernels/parallel/thread_pool.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// One thread's handle in a parallel job: its rank, the team size, and the team's barrier.
class Worker {
 public:
  Worker() = default;
  Worker(int rank, int size, process::Barrier& barrier)
      : rank_(rank), size_(size), barrier_(&barrier) {}

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Returns this thread's range of `count` items, with boundaries at multiples of `grain`.
  Range share(Index count, Index grain = 1) const {
    if (size_ == 1) return {0, count};
    const Index grains = detail::divide_up(count, grain);
    return {std::min(count, grains * rank_ / size_ * grain),
            std::min(count, grains * (rank_ + 1) / size_ * grain)};
  }

  /// Barrier: returns once every thread of the team has called it.
  void wait() const {
    if (size_ > 1) barrier_->wait(size_);
  }

 private:
  int rank_ = 0;
  int size_ = 1;
  process::Barrier* barrier_ = nullptr;
};

namespace detail {

// In multiply-adds. The layer checks lower it to force multithreading on small inputs.
inline thread_local double min_work_per_thread = 1e6;

/// Returns the maximum size of a team started from this thread.
LAYERWISE_ONCE int available_threads();

/// Returns the thread count for `work` multiply-adds that can be split into at most `parts` tasks.
inline int team_size(double work, Index parts) {
  const double worthwhile =
      std::min(work / detail::min_work_per_thread, static_cast<double>(parts));
  return worthwhile >= 2 ? static_cast<int>(std::min<double>(worthwhile, available_threads())) : 1;
}

/// RAII guard that limits the teams started by this thread to `threads` threads.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) {
    omp_set_num_threads(threads > 1 ? std::min(threads, process::get_requested_thread_count()) : 1);
  }
  ~ThreadLimit() { omp_set_num_threads(saved_); }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int saved_ = omp_get_max_threads();
};

/// The cost of reading one element from memory, in multiply-adds of a matrix product.
inline constexpr double pass_cost = 30;

/// Reserves threads of the thread pool for a series of fork-join jobs.
class Team {
 public:
  /// Gets up to `threads` threads: fewer if OpenBLAS permits or system threads run out.
  LAYERWISE_ONCE explicit Team(int threads);
  LAYERWISE_ONCE ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int size() const { return size_; }

  /// Runs `job` once for each rank, and waits for all. Ranks run concurrently, and may call
  /// `Worker::wait`, only if `has_barriers`. If any throw, the lowest rank's exception is rethrown.
  LAYERWISE_ONCE void run(FunctionRef<void(const Worker&)> job, bool has_barriers);

 private:
  process::BlasSemaphoreGuard permits_;
  process::ThreadPool* pool_ = nullptr;
  int size_ = 1;
  std::vector<std::exception_ptr> errors_;
};

/// Runs `job` concurrently on a Team of up to `threads` threads.
inline void run_team(int threads, FunctionRef<void(const Worker&)> job) {
  Team(threads).run(job, /*has_barriers=*/true);
}

/// Parallel for: splits `count` items of `cost` multiply-adds each into one range per thread.
inline void parallel_ranges(Index count, double cost, FunctionRef<void(Range)> job,
                            Index grain = 1) {
  const int threads = team_size(cost * static_cast<double>(count), divide_up(count, grain));
  run_team(threads, [&](const Worker& worker) {
    const Range local_range = worker.share(count, grain);
    if (local_range.size() > 0) job(local_range);
  });
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/kernels/parallel/threads.ipp"
#endif
