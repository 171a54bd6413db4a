#pragma once

#include <mpi.h>

#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <vector>

#include "layerwise/distributed/rank_exit_monitor.hpp"
#include "layerwise/distributed/ranks.hpp"
#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// RAII guard that initialises MPI, unless the program already has, and then also finalises it. MPI
/// can be initialised only once per process.
///
/// A program that initialises MPI itself must request MPI_THREAD_SERIALIZED or higher. Ranks divide
/// the cores that their affinity masks share, and their machine's CPU quota; all use the smallest
/// resulting thread count.
///
/// If this object initialised MPI, a rank may exit between two runs, and the next `run` that needs
/// it throws RankFailed. If an exception destroys this object and the other ranks do not end within
/// five seconds, MPI is left running so that the handler can print the message. The program's exit
/// then ends the job.
class Mpi {
 public:
  Mpi() {
    int started = 0;
    int ended = 0;
    int threading = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (ended != 0) throw Error("MPI has ended and cannot start again: keep one Mpi for all runs");
    owns_ = started == 0;
    if (owns_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
    MPI_Query_thread(&threading);
    if (threading < MPI_THREAD_SERIALIZED) {
      throw Error("MPI was started for one thread; allowed: MPI_THREAD_SERIALIZED or more");
    }
    if (owns_) process::RankExitMonitor::current().emplace();
  }

  /// MPI_Finalize waits for all ranks. If an exception is propagating and they do not arrive within
  /// the timeout, it is skipped, so that the exception reaches its handler and exiting ends the
  /// job.
  ~Mpi() {
    if (!owns_) return;
    std::optional<std::chrono::seconds> timeout;
    if (std::uncaught_exceptions() > exceptions_) timeout.emplace(5);
    if (process::RankExitMonitor::current()->leave(timeout)) MPI_Finalize();
  }

  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;

  /// Runs `job` on every rank. If it throws on one, this throws RankFailed on all.
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): MPI must be running
  void run(const std::function<void(const Ranks&)>& job, MPI_Comm among = MPI_COMM_WORLD) const {
    auto& exit_monitor = process::RankExitMonitor::current();
    if (const auto absent = exit_monitor ? exit_monitor->gather(among) : std::nullopt) {
      throw RankFailed("rank ", *absent, " ended before this run, by an exception or a return");
    }
    const Ranks ranks(among);
    const detail::ThreadLimit limit(get_threads_per_rank(among));
    try {
      job(ranks);
    } catch (const std::exception& error) {
      ranks.check_consensus(Ranks::Call::fail, 0, error.what());
    } catch (...) {
      ranks.check_consensus(Ranks::Call::fail, 0, "an exception not derived from std::exception");
    }
    ranks.check_consensus(Ranks::Call::finish);
  }

 private:
  // Ranks with overlapping affinity masks split those cores, and ranks on one machine split its
  // quota. All use the same count, so that redundant computations are bitwise equal.
  static int get_threads_per_rank(MPI_Comm among) {
    MPI_Comm machine = MPI_COMM_NULL;
    int neighbours = 1;
    MPI_Comm_split_type(among, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours);
    const process::CoreSet local_cores = process::allowed_cores();
    std::vector<process::CoreSet> all(neighbours);
    MPI_Allgather(&local_cores, sizeof local_cores, MPI_BYTE, all.data(), sizeof local_cores,
                  MPI_BYTE, machine);
    MPI_Comm_free(&machine);
    int sharing_count = 0;
    for (const auto& cores : all) sharing_count += int((cores & local_cores).any());
    int threads = std::min({detail::available_threads(), int(local_cores.count()) / sharing_count,
                            process::core_quota() / neighbours});
    MPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_MIN, among);
    return threads;
  }

  bool owns_ = false;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace layerwise::inline LAYERWISE_ABI
