#include <sys/wait.h>

#include <atomic>
#include <chrono>
#include <future>
#include <thread>

#include "support.hpp"

namespace team_test {

using namespace layerwise;
using detail::ForcedTeams;

// The size of a team that passes numbers round through its barrier, or 0 if one was lost.
int working_team(int threads) {
  std::vector<int> slots(threads);
  std::atomic<int> size = 0;
  std::atomic<bool> lost = false;
  detail::run_team(threads, [&](const Worker& worker) {
    size = worker.size();
    for (int round = 1; round <= 20; ++round) {
      slots[worker.rank()] = round;
      worker.wait();
      if (slots[(worker.rank() + 1) % worker.size()] != round) lost = true;
      worker.wait();
    }
  });
  return lost ? 0 : size.load();
}

TEST_CASE("teams change size from one job to the next") {
  for (const int threads : {2, 5, 1, 3, 5, 2}) CHECK(working_team(threads) == threads);
}

TEST_CASE("several threads run teams at once") {
  std::vector<std::future<int>> sizes;
  for (int size = 1; size <= 4; ++size) {
    sizes.push_back(std::async(std::launch::async, working_team, size));
  }
  for (int size = 1; size <= 4; ++size) CHECK(sizes[size - 1].get() == size);
}

TEST_CASE("a team inside a team is one thread") {
  const ForcedTeams teams(3);
  std::atomic<int> total = 0;
  detail::run_team(3, [&](const Worker&) { total += working_team(2) * omp_get_max_threads(); });
  CHECK(total == 3);
  CHECK(detail::team_size(1e12, 100) == 3);
}

TEST_CASE("a failure wakes the threads that sleep at a barrier, and the team works again") {
  const auto fail_late = [](const Worker& worker) {
    if (worker.rank() != 1) return worker.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    throw Error("late");
  };
  CHECK_THROWS_CONTAINING(Error, "late", detail::run_team(3, fail_late));
  CHECK(working_team(3) == 3);
}

TEST_CASE("a team never has more threads than OpenBLAS has buffers") {
  CHECK(process::blas_thread_limit("OpenBLAS 0.3.21 DYNAMIC_ARCH Zen MAX_THREADS=64") == 64);
  CHECK(process::blas_thread_limit("OpenBLAS 0.3.21 HASWELL MAX_THREADS=8") == 42);
  CHECK(process::blas_thread_limit("OpenBLAS 0.3.21 Haswell SINGLE_THREADED") == 50);
  const int limit = process::blas_thread_limit();
  const ForcedTeams teams(limit + 32);
  CHECK(detail::team_size(1e12, 100'000) == limit);
  CHECK(working_team(limit + 32) == limit);
}

TEST_CASE("OpenBLAS's kernels are known in either spelling") {
  CHECK(detail::vector_bytes_of_core("SKYLAKEX") == 64);
  CHECK(detail::vector_bytes_of_core("SkylakeX") == 64);
  CHECK(detail::vector_bytes_of_core("HASWELL") == 32);
  CHECK(detail::vector_bytes_of_core("Prescott") == 16);
}

TEST_CASE("a forked child runs teams of its own") {
  REQUIRE(working_team(3) == 3);
  const pid_t child = fork();
  if (child == 0) _exit(working_team(3));
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == 3);
}

}  // namespace team_test
