#pragma once

// Determines which cores, and how many threads, this process may use.

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <vector>

#include "layerwise/kernels/parallel/cgroups.hpp"

namespace layerwise::process {

using CoreSet = std::bitset<1024>;

// Returns the cores in OMP_PLACES if OMP_PROC_BIND is on, or an empty set. OpenMP then pins the
// main thread to one place, so its affinity mask does not show the other cores.
inline const CoreSet& get_omp_place_cores() {
  static const CoreSet cores = [] {
    CoreSet found;
    const int places = omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_places();
    for (int place = 0; place < places; ++place) {
      std::vector<int> ids(omp_get_place_num_procs(place));
      omp_get_place_proc_ids(place, ids.data());
      for (const int id : ids) found.set(id % found.size());
    }
    return found;
  }();
  return cores;
}

// Returns the cores that threads started by this thread may run on.
inline CoreSet allowed_cores() {
  if (get_omp_place_cores().any()) return get_omp_place_cores();
  CoreSet cores;
#ifdef __linux__
  if (sched_getaffinity(0, sizeof cores, reinterpret_cast<cpu_set_t*>(&cores)) == 0) return cores;
#endif
  return ~cores >> (cores.size() - std::min<std::size_t>(omp_get_num_procs(), cores.size()));
}

// Allows all the OMP_PLACES cores: a new thread inherits its parent's single place.
inline void reset_thread_affinity() {
#ifdef __linux__
  const CoreSet& cores = get_omp_place_cores();
  if (cores.any()) sched_setaffinity(0, sizeof cores, reinterpret_cast<const cpu_set_t*>(&cores));
#endif
}

inline int core_quota() {
  static const int quota = read_core_quota("");
  return quota;
}

// OpenMP's default thread count at startup, or 0 if OMP_NUM_THREADS is set.
[[gnu::visibility("default")]] inline const int default_thread_count =
    std::getenv("OMP_NUM_THREADS") == nullptr ? omp_get_max_threads() : 0;

// Returns OpenMP's thread count. A default count is capped by the cgroup quota and the current
// affinity mask, which OpenMP ignores.
inline int get_requested_thread_count() {
  const int count = omp_get_max_threads();
  if (count == 1 || count != default_thread_count) return count;
  return std::min({count, core_quota(), static_cast<int>(allowed_cores().count())});
}

}  // namespace layerwise::process
