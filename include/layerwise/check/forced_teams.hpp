#pragma once

#include <utility>

#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// RAII guard that makes this thread's parallel jobs use `threads` threads, however small the work.
class ForcedTeams {
 public:
  explicit ForcedTeams(int threads) { omp_set_num_threads(threads); }

  ~ForcedTeams() {
    omp_set_num_threads(threads_);
    min_work_per_thread = saved_min_work_;
  }

  ForcedTeams(const ForcedTeams&) = delete;
  ForcedTeams& operator=(const ForcedTeams&) = delete;

 private:
  int threads_ = omp_get_max_threads();
  double saved_min_work_ = std::exchange(min_work_per_thread, 1);
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
