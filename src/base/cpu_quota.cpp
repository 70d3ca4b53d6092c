#include "base/cpu_quota.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

// Returns the quota of the cgroup at `directory` in CPUs, rounded up, or nullopt if it has none.
// With no quota, the file holds "max" in cgroup v2 and -1 in v1. Neither parses as a positive
// number, nor does a missing file.
std::optional<std::size_t> read_group_quota(const fs::path& directory) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(directory / "cpu.max") >> quota >> period)) {
    std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
    std::ifstream(directory / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return ((quota - 1) / period) + 1;
}

}  // namespace

std::optional<std::size_t> read_cpu_quota(const fs::path& root) {
  std::optional<std::size_t> min_quota;
  std::ifstream memberships(root / "proc/self/cgroup");
  // Each line is "id:controllers:path". The cgroup v2 line has no controllers.
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    const fs::path mount_point =
        root / (controllers.empty() ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // Visits the group and each ancestor, skipping any that does not exist: a container may see its
    // own group at the mount point, while `path` is the group's path on the host.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = read_group_quota(mount_point / group))
        min_quota = std::min(*quota, min_quota.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return min_quota;
}

}  // namespace tokenmill
