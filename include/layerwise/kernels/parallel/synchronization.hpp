#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

// Process-wide state is outside the ABI namespace, so that translation units compiled with
// different flags share it. Nothing in this namespace may depend on those flags.
namespace layerwise::process {

// An event count: threads wait for it to be incremented by spinning, then yielding, then sleeping.
class alignas(64) Counter {
 public:
  unsigned value() const { return value_.load(std::memory_order_acquire); }

  void increment() {
    value_.fetch_add(1);
    if (sleepers_.load() == 0) return;
    {
      const std::scoped_lock lock(mutex_);
    }  // serialises with a waiter that is about to sleep
    changed_.notify_all();
  }

  void wait_for_change(unsigned old_value) {
    if (spin_until_changed(old_value)) return;
    std::unique_lock lock(mutex_);
    sleepers_.fetch_add(1);
    while (value_.load() == old_value) changed_.wait(lock);
    sleepers_.fetch_sub(1);
  }

 private:
  // Spins, then yields, and returns whether the count changed. Waking a sleeping thread takes
  // longer than a small training step.
  bool spin_until_changed(unsigned old_value) const {
    using Clock = std::chrono::steady_clock;
    constexpr int spin_count = 8000;  // a few microseconds
    constexpr std::chrono::milliseconds yield_timeout{1};
    for (int spin = 0; spin < spin_count; ++spin) {
      if (value() != old_value) return true;
    }
    for (const auto end = Clock::now() + yield_timeout; Clock::now() < end;) {
      std::this_thread::yield();
      if (value() != old_value) return true;
    }
    return false;
  }

  std::atomic<unsigned> value_{0};
  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable changed_;
};

// An abortable barrier. A thread that fails calls `abandon`, and `wait` then throws Abandoned in
// the others.
class Barrier {
 public:
  struct Abandoned {};

  void wait(int threads) {
    const unsigned generation = generation_.value();
    if (abandoned_.load()) throw Abandoned{};
    if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 == threads) {
      arrived_.store(0, std::memory_order_relaxed);
      return generation_.increment();
    }
    generation_.wait_for_change(generation);
    if (abandoned_.load()) throw Abandoned{};
  }

  void abandon() {
    abandoned_.store(true);
    generation_.increment();
  }

 private:
  alignas(64) std::atomic<int> arrived_{0};
  alignas(64) std::atomic<bool> abandoned_{false};
  Counter generation_;
};

}  // namespace layerwise::process
