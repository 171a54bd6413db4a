#pragma once

// The library's thread pool. OpenMP's threads are not used: they spin for milliseconds after each
// parallel region, unless an environment variable is set, and they do not survive a fork.

#include <pthread.h>

#include <atomic>
#include <exception>
#include <memory>
#include <thread>
#include <vector>

#include "layerwise/kernels/parallel/cores.hpp"
#include "layerwise/kernels/parallel/synchronization.hpp"

namespace layerwise::process {

// Whether this thread is running a parallel job.
[[gnu::visibility("default")]] inline thread_local bool in_team = false;

// A fork-join thread pool that serves one caller at a time. Pools are never freed, and their
// threads sleep through program exit, so destructors of static objects can still use them.
class ThreadPool {
 public:
  using Job = void (*)(const void* context, int rank) noexcept;

  // Returns an idle pool, or a new one, for the caller's exclusive use until `release`.
  [[gnu::visibility("default")]] static ThreadPool& acquire() {
    static std::atomic<ThreadPool*> head = nullptr;
    // A forked child has none of the worker threads, so the existing pools are unusable.
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
      for (ThreadPool* pool = head; pool != nullptr; pool = pool->next_) pool->in_use_ = true;
    });
    for (ThreadPool* pool = head; pool != nullptr; pool = pool->next_) {
      if (!pool->in_use_.exchange(true)) return *pool;
    }
    auto* pool = new ThreadPool;
    pool->next_ = head;
    while (!head.compare_exchange_weak(pool->next_, pool)) continue;
    return *pool;
  }

  void release() { in_use_ = false; }

  // Starts workers for a team of `size`, including the caller. Returns the size that is available.
  int grow_to(int size) noexcept {
    try {
      workers_.reserve(size);
      while (std::ssize(workers_) + 1 < size) {
        auto worker = std::make_unique<WorkerSlot>();
        std::thread(&ThreadPool::run_worker, this, worker.get(), int(workers_.size()) + 1).detach();
        workers_.push_back(std::move(worker));
      }
      return size;
    } catch (const std::exception&) {  // a process or memory limit was reached
      return int(workers_.size()) + 1;
    }
  }

  // Runs `job(context, rank)` on `size` threads, with the caller as rank 0, and waits for them.
  // With `steals`, the caller also runs the ranks whose threads have not started, so that a
  // descheduled thread delays nothing. The job must then have no barrier.
  void run(int size, Job job, const void* context, bool steals) {
    job_ = job;
    context_ = context;
    active_count_ = size - 1;
    const unsigned jobs_before = done_.value();
    for (int rank = 1; rank < size; ++rank) {
      workers_[rank - 1]->has_task = true;
      workers_[rank - 1]->wakeup.increment();
    }
    const int outer_threads = omp_get_max_threads();
    enter_team();
    job(context, 0);
    for (int rank = size - 1; steals && rank > 0; --rank)
      run_if_unclaimed(*workers_[rank - 1], rank);
    in_team = false;
    omp_set_num_threads(outer_threads);
    if (size > 1) done_.wait_for_change(jobs_before);
  }

 private:
  struct WorkerSlot {
    Counter wakeup;
    std::atomic<bool> has_task = false;
  };

  // Makes nested OpenMP regions serial.
  static void enter_team() {
    in_team = true;
    omp_set_num_threads(1);
  }

  void run_if_unclaimed(WorkerSlot& worker, int rank) {
    if (!worker.has_task.load() || !worker.has_task.exchange(false)) return;
    job_(context_, rank);
    if (active_count_.fetch_sub(1) == 1) done_.increment();
  }

  [[noreturn]] void run_worker(WorkerSlot* worker, int rank) {
    enter_team();
    reset_thread_affinity();
    for (unsigned wakeup_count = 0;;) {
      worker->wakeup.wait_for_change(wakeup_count);
      wakeup_count = worker->wakeup.value();
      run_if_unclaimed(*worker, rank);
    }
  }

  Counter done_;
  Job job_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<int> active_count_ = 0;
  std::atomic<bool> in_use_ = true;
  // One per thread, so that unneeded ones stay asleep.
  std::vector<std::unique_ptr<WorkerSlot>> workers_;
  ThreadPool* next_ = nullptr;
};

}  // namespace layerwise::process
