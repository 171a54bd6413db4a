#pragma once

#include <array>
#include <optional>
#include <string>

#include "layerwise/core/error.hpp"
#include "layerwise/distributed/messages.hpp"
#include "layerwise/distributed/task_scheduler.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Thrown on every rank, with the message of the one that failed.
struct RankFailed : Error {
  using Error::Error;
};

/// The MPI communicator of one `Mpi::run`. Pass it to `fit` with a shard of the rows, or to a
/// search.
///
/// Before each collective, the ranks exchange which call they are making. A failed rank reports its
/// error there instead, so no rank deadlocks.
class Ranks final : public Communicator {
 public:
  ~Ranks() override { MPI_Comm_free(&comm_); }
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  /// Returns this rank's range of `count` evenly split rows.
  Range share(Index count) const { return {count * rank_ / size_, count * (rank_ + 1) / size_}; }

  void sum(std::span<float> values) const override { reduce(Call::sum_floats, values, MPI_SUM); }
  void sum(std::span<double> values) const override { reduce(Call::sum, values, MPI_SUM); }
  void largest(std::span<double> values) const override { reduce(Call::largest, values, MPI_MAX); }

  std::string broadcast(std::string bytes) const override {
    check_consensus(Call::broadcast);
    return detail::broadcast(std::move(bytes), 0, comm_);
  }

  void schedule_tasks(const TaskSource& task_source,
                      const std::function<void(const TaskSource&)>& work) const override {
    check_consensus(Call::schedule_tasks);
    detail::TaskScheduler scheduler(comm_);
    rank_ == 0 ? scheduler.run_as_root(size_ - 1, task_source, work)
               : scheduler.run_as_worker(work);
  }

 private:
  friend class Mpi;
  enum class Call { sum_floats, sum, largest, broadcast, schedule_tasks, finish, fail };

  explicit Ranks(MPI_Comm among) {
    MPI_Comm_dup(among, &comm_);
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }

  template <Real T>
  void reduce(Call call, std::span<T> values, MPI_Op operation) const {
    check_consensus(call, std::ssize(values));
    detail::reduce(values, operation, comm_);
  }

  void check_consensus(Call call, Index count = 0, const std::string& message = "") const {
    if (!failure_) {
      const Index intent = 8 * count + static_cast<Index>(call);
      std::array<Index, 3> minima{call == Call::fail ? rank_ : size_, intent, -intent};
      MPI_Allreduce(MPI_IN_PLACE, minima.data(), 3, MPI_INT64_T, MPI_MIN, comm_);
      if (minima[0] < size_) {
        failure_ =
            text("rank ", minima[0], ": ", detail::broadcast(message, int(minima[0]), comm_));
      } else if (minima[1] != -minima[2]) {
        failure_ = "the ranks are out of step: each must make the same calls, in the same order";
      }
    }
    if (failure_) throw RankFailed(*failure_);
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  mutable std::optional<std::string> failure_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
