#include <fstream>
#include <map>

#include "support.hpp"

namespace cores_test {

using namespace layerwise;

using Files = std::map<std::string, std::string>;

// Calls `read_limit` on a mock of /proc and /sys.
auto read_mock_limit(auto read_limit, const std::string& groups, Files files) {
  const support::Scratch root;
  files["../../../proc/self/cgroup"] = groups;
  for (const auto& [name, words] : files) {
    const auto path = (root / "sys/fs/cgroup" / name).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << words << '\n';
  }
  return read_limit(root / "");
}

int quota_with(const std::string& groups, const Files& files) {
  return read_mock_limit(process::read_core_quota, groups, files);
}

TEST_CASE("the memory limit is the minimum over a control group and its ancestors") {
  const auto read_limit = [](const std::string& groups, const Files& files) {
    return read_mock_limit(process::read_cgroup_memory_limit, groups, files);
  };
  CHECK(read_limit("0::/a/b", {{"a/memory.max", "8589934592"}, {"a/b/memory.max", "max"}}) ==
        8589934592);
  CHECK(read_limit("4:cpu:/x\n3:memory:/y", {{"memory/x/memory.limit_in_bytes", "1000"},
                                             {"memory/y/memory.limit_in_bytes", "2000"}}) == 2000);
  CHECK(read_limit("0::/", {{"memory.max", "max"}}) == LLONG_MAX);
}

TEST_CASE("the quota is the least of a control group and those above it") {
  CHECK(quota_with("0::/", {{"cpu.max", "150000 100000"}}) == 2);
  CHECK(quota_with("0::/", {{"cpu.max", "1000 100000"}}) == 1);
  CHECK(quota_with("0::/", {{"cpu.max", "max 100000"}}) == INT_MAX);
  CHECK(quota_with("0::/a/b:c", {{"a/cpu.max", "300000 100000"},
                                 {"a/b:c/cpu.max", "800000 100000"},
                                 {"other/cpu.max", "100000 100000"}}) == 3);
  CHECK(quota_with("", {}) == INT_MAX);
  CHECK(quota_with("0::/", {{"cpu.max", "100000 0"}}) == INT_MAX);
}

TEST_CASE("version 1 quotas are read, also where a container hides its group's directory") {
  const std::string groups = "5:cpuset:/x\n4:cpuacct,cpu:/docker/1\n0::/";
  const auto quota_in = [&](const std::string& directory, const std::string& quota) {
    return quota_with(groups, {{directory + "/cpu.cfs_quota_us", quota},
                               {directory + "/cpu.cfs_period_us", "50000"}});
  };
  CHECK(quota_in("cpu/docker/1", "200000") == 4);
  CHECK(quota_in("cpu", "100000") == 2);
  CHECK(quota_in("cpu", "-1") == INT_MAX);
  CHECK(quota_in("cpu/x", "100000") == INT_MAX);
}

#ifdef __linux__
TEST_CASE("the default count follows the affinity mask, and a chosen one is kept" *
          doctest::skip(process::default_thread_count == 0 ||
                        process::get_omp_place_cores().any())) {
  const detail::ForcedTeams by_default(process::default_thread_count);
  cpu_set_t before;
  sched_getaffinity(0, sizeof before, &before);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  CHECK(detail::available_threads() == 1);
  omp_set_num_threads(process::default_thread_count + 1);
  CHECK(detail::available_threads() > 1);
  sched_setaffinity(0, sizeof before, &before);
}
#endif

}  // namespace cores_test
