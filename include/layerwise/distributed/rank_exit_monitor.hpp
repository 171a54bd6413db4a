#pragma once

#include <mpi.h>

#include <chrono>
#include <optional>
#include <thread>
#include <vector>

namespace layerwise::process {

// Tracks which ranks have exited, so that no rank waits for them.
class RankExitMonitor {
 public:
  // Returns the monitor of the Mpi object that initialised MPI, if any.
  [[gnu::visibility("default")]] static std::optional<RankExitMonitor>& current() {
    static std::optional<RankExitMonitor> exit_monitor;
    return exit_monitor;
  }

  RankExitMonitor() {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm_);
    MPI_Comm_size(comm_, &size_);
  }

  // A barrier over `among`. If one of its ranks has exited instead, returns that one's world rank.
  std::optional<int> gather(MPI_Comm among) {
    if (const auto absent = find_exited_rank(among)) return absent;
    MPI_Request barrier = MPI_REQUEST_NULL;
    MPI_Ibarrier(among, &barrier);
    for (int poll_count = 0;; pause(++poll_count)) {
      int complete = 0;
      MPI_Test(&barrier, &complete, MPI_STATUS_IGNORE);
      if (complete != 0) return std::nullopt;
      if (const auto absent = find_exited_rank(among)) return absent;
    }
  }

  // Notifies every rank that this one is exiting. Returns whether all did the same within
  // `timeout`.
  bool leave(std::optional<std::chrono::seconds> timeout) {
    for (int rank = 0; rank < size_; ++rank) {
      MPI_Request sent = MPI_REQUEST_NULL;
      MPI_Isend(nullptr, 0, MPI_CHAR, rank, 0, comm_, &sent);
      MPI_Request_free(&sent);
    }
    const auto start = std::chrono::steady_clock::now();
    for (int poll_count = 0;; pause(++poll_count)) {
      poll_exits();
      if (std::ssize(exited_ranks_) == size_) return true;
      if (timeout && std::chrono::steady_clock::now() - start > *timeout) return false;
    }
  }

 private:
  static void pause(int poll_count) {
    poll_count < 1000 ? std::this_thread::yield()
                      : std::this_thread::sleep_for(std::chrono::microseconds(500));
  }

  void poll_exits() {
    for (;;) {
      int found = 0;
      MPI_Status status;
      MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_, &found, &status);
      if (found == 0) return;
      MPI_Recv(nullptr, 0, MPI_CHAR, status.MPI_SOURCE, 0, comm_, MPI_STATUS_IGNORE);
      exited_ranks_.push_back(status.MPI_SOURCE);
    }
  }

  std::optional<int> find_exited_rank(MPI_Comm among) {
    poll_exits();
    if (exited_ranks_.empty()) return std::nullopt;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group subgroup = MPI_GROUP_NULL;
    MPI_Comm_group(comm_, &all);
    MPI_Comm_group(among, &subgroup);
    std::vector<int> translated_ranks(exited_ranks_.size());
    MPI_Group_translate_ranks(all, int(exited_ranks_.size()), exited_ranks_.data(), subgroup,
                              translated_ranks.data());
    MPI_Group_free(&all);
    MPI_Group_free(&subgroup);
    for (std::size_t i = 0; i < translated_ranks.size(); ++i) {
      if (translated_ranks[i] != MPI_UNDEFINED) return exited_ranks_[i];
    }
    return std::nullopt;
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  int size_ = 1;
  std::vector<int> exited_ranks_;
};

}  // namespace layerwise::process
