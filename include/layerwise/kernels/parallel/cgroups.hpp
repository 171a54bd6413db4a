#pragma once

// The limits that Linux control groups set on this process.

#include <algorithm>
#include <climits>
#include <fstream>
#include <string>

namespace layerwise::process {

// Returns a limit from the files in a group's directory, or LLONG_MAX if they set none.
using CgroupLimitReader = long long (*)(const std::string& directory, bool is_version_2);

// Returns the minimum of `read_limit` over the process's group and all its ancestors, of which a
// container shows only some. `root` is the prefix of /proc and /sys.
[[gnu::cold]] inline long long read_cgroup_limit(const std::string& root,
                                                 const std::string& controller,
                                                 CgroupLimitReader read_limit) {
  long long min_limit = LLONG_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && !(',' + controllers + ',').contains(',' + controller + ',')) continue;
    const std::string mount = root + "/sys/fs/cgroup" + (is_version_2 ? "" : '/' + controller);
    path += '/';
    for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
      min_limit = std::min(min_limit, read_limit(mount + path.substr(0, end), is_version_2));
    }
  }
  return min_limit;
}

// Returns the CPU quota in cores, rounded up, or INT_MAX if there is none.
[[gnu::cold]] inline int read_core_quota(const std::string& root) {
  const auto read_quota = [](const std::string& directory, bool is_version_2) {
    long long quota = 0;  // "max" and -1 both mean none
    long long period = 0;
    if (is_version_2) {
      std::ifstream(directory + "/cpu.max") >> quota >> period;
    } else {
      std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
      std::ifstream(directory + "/cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : LLONG_MAX;
  };
  return static_cast<int>(std::min<long long>(read_cgroup_limit(root, "cpu", read_quota), INT_MAX));
}

// Returns the memory limit in bytes, or LLONG_MAX if there is none.
[[gnu::cold]] inline long long read_cgroup_memory_limit(const std::string& root) {
  return read_cgroup_limit(root, "memory", [](const std::string& directory, bool is_version_2) {
    long long bytes = 0;  // "max" means none
    std::ifstream(directory + (is_version_2 ? "/memory.max" : "/memory.limit_in_bytes")) >> bytes;
    return bytes > 0 ? bytes : LLONG_MAX;
  });
}

}  // namespace layerwise::process
