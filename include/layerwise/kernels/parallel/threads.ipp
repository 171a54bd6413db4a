#pragma once

#include <exception>
#include <vector>

#include "layerwise/kernels/parallel/threads.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Returns the upper bound on a team's size. It is 1 inside a parallel job, so that nesting never
// oversubscribes.
inline int get_max_team_size() {
  if (process::in_team || omp_in_parallel() != 0 || omp_get_max_active_levels() == 0) return 1;
  return std::min(omp_get_thread_limit(), process::blas_thread_limit());
}

// The state that the threads of one job share.
struct TeamJob {
  static void run(const void* context, int rank) noexcept {
    const auto& team = *static_cast<const TeamJob*>(context);
    const FloatMode caller_mode(team.float_mode);
    process::has_blas_permit = true;
    try {
      team.job(Worker(rank, team.size, team.barrier));
    } catch (const process::Barrier::Abandoned&) {
      // The thread that failed has stored its exception.
    } catch (...) {
      team.errors[rank] = std::current_exception();
      team.barrier.abandon();
    }
  }

  FunctionRef<void(const Worker&)> job;
  int size;
  process::Barrier& barrier;
  std::vector<std::exception_ptr>& errors;
  unsigned float_mode = FloatMode::current();
};

LAYERWISE_ONCE int available_threads() {
  const int max_size = detail::get_max_team_size();
  return max_size == 1 ? 1 : std::min(max_size, process::get_requested_thread_count());
}

LAYERWISE_ONCE Team::Team(int threads)
    : permits_(threads > 1 ? std::min(threads, get_max_team_size()) : 1,
               process::BlasSemaphoreGuard::Mode::non_blocking) {
  if (permits_.count() <= 1) return;
  errors_.resize(permits_.count());
  pool_ = &process::ThreadPool::acquire();
  size_ = pool_->grow_to(permits_.count());
}

LAYERWISE_ONCE Team::~Team() {
  if (pool_ != nullptr) pool_->release();
}

LAYERWISE_ONCE void Team::run(FunctionRef<void(const Worker&)> job, bool has_barriers) {
  if (pool_ == nullptr) return job(Worker{});
  process::Barrier barrier;
  const TeamJob team{job, size_, barrier, errors_};
  pool_->run(size_, TeamJob::run, &team, /*steals=*/!has_barriers);
  for (const auto& error : errors_) {
    if (!error) continue;
    const auto first = error;
    std::fill(errors_.begin(), errors_.end(), nullptr);
    std::rethrow_exception(first);
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
