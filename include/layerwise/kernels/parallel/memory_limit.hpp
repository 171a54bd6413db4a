#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include "layerwise/kernels/parallel/cgroups.hpp"

namespace layerwise::process {

struct MemoryLimit {
  double bytes = 0;
  const char* name = "";  // for messages
};

// Returns the lowest of the limits on what this process can allocate.
inline MemoryLimit get_memory_limit() {
  static const auto cgroup_limit = static_cast<double>(read_cgroup_memory_limit(""));
  const auto get_rlimit = [](auto resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return static_cast<double>(limit.rlim_cur);
  };
  const auto page_count = static_cast<double>(sysconf(_SC_PHYS_PAGES));
  return std::ranges::min(
      {MemoryLimit{page_count * static_cast<double>(sysconf(_SC_PAGESIZE)), "physical memory"},
       MemoryLimit{cgroup_limit, "the control group's memory limit"},
       MemoryLimit{get_rlimit(RLIMIT_AS), "the address space limit (ulimit -v)"},
       MemoryLimit{get_rlimit(RLIMIT_DATA), "the data size limit (ulimit -d)"}},
      {}, &MemoryLimit::bytes);
}

}  // namespace layerwise::process
