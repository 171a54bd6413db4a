#pragma once

#include <functional>
#include <span>
#include <string>

#include "layerwise/core/matrix.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Interface for collective operations between the processes of one job. All processes must make
/// the same calls in the same order. A call throws if any process has failed. distributed.hpp
/// implements it with MPI.
class Communicator {
 public:
  /// Submits a result, or an empty string, and returns the next task index: negative if none
  /// remain.
  using TaskSource = std::function<Index(const std::string&)>;

  virtual ~Communicator() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// All-reduce: replaces each value by its sum, or its maximum, over all processes.
  virtual void sum(std::span<float> values) const = 0;
  virtual void sum(std::span<double> values) const = 0;
  virtual void largest(std::span<double> values) const = 0;

  /// Broadcast: returns the `bytes` of rank 0.
  virtual std::string broadcast(std::string bytes) const = 0;

  /// Runs `work` on each process, passing it a thread-safe proxy for rank 0's `task_source`.
  virtual void schedule_tasks(const TaskSource& task_source,
                              const std::function<void(const TaskSource&)>& work) const = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI
