#pragma once

#include <mpi.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <mutex>
#include <string>
#include <thread>

#include "layerwise/core/communicator.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// One round of master-worker scheduling, in which the threads of all ranks request tasks from rank
// 0. A failure anywhere stops new tasks, but running ones still submit their results.
class TaskScheduler {
 public:
  using TaskSource = Communicator::TaskSource;
  using Work = std::function<void(const TaskSource&)>;

  explicit TaskScheduler(MPI_Comm comm) : comm_(comm) {}

  // Runs on rank 0. A background thread serves the other ranks, so that rank 0 can also work.
  void run_as_root(int others, const TaskSource& task_source, const Work& work) {
    const TaskSource unless_stopped = [&](const std::string& result) {
      const Index task = task_source(result);
      return stopped_ ? -1 : task;
    };
    auto server = std::async(std::launch::async, [&] { serve(others, unless_stopped); });
    try {
      work(unless_stopped);
    } catch (...) {
      stopped_ = true;
      throw;
    }
    server.get();
  }

  void run_as_worker(const Work& work) {
    try {
      work([&](const std::string& result) { return request_task(result); });
    } catch (...) {
      MPI_Send(nullptr, 0, MPI_CHAR, 0, failed, comm_);
      throw;
    }
    MPI_Send(nullptr, 0, MPI_CHAR, 0, done, comm_);
  }

 private:
  enum Tag { request, reply, done, failed };

  Index request_task(const std::string& result) {
    const std::scoped_lock lock(mutex_);
    Index task = -1;
    MPI_Sendrecv(result.data(), int(result.size()), MPI_CHAR, 0, request, &task, 1, MPI_INT64_T, 0,
                 reply, comm_, MPI_STATUS_IGNORE);
    return task;
  }

  void serve(int working, const TaskSource& task_source) {
    std::exception_ptr error;
    while (working > 0) {
      MPI_Status status;
      const auto result = receive(status);
      if (status.MPI_TAG == failed) stopped_ = true;
      if (status.MPI_TAG != request) {
        --working;
        continue;
      }
      Index task = -1;
      try {
        task = task_source(result);
      } catch (...) {
        error = std::current_exception();
        stopped_ = true;
      }
      MPI_Send(&task, 1, MPI_INT64_T, status.MPI_SOURCE, reply, comm_);
    }
    if (error) std::rethrow_exception(error);
  }

  // Polls with sleeps, since a blocking MPI receive would spin on a core that a trial needs.
  std::string receive(MPI_Status& status) const {
    for (int found = 0;; std::this_thread::sleep_for(std::chrono::microseconds(500))) {
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &found, &status);
      if (found != 0) break;
    }
    int size = 0;
    MPI_Get_count(&status, MPI_CHAR, &size);
    std::string bytes(size, 0);
    MPI_Recv(bytes.data(), size, MPI_CHAR, status.MPI_SOURCE, status.MPI_TAG, comm_,
             MPI_STATUS_IGNORE);
    return bytes;
  }

  MPI_Comm comm_;
  std::mutex mutex_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
