#include "base/cpu_quota.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

// Returns the quota that is read from a temporary root with `files`, a map from path to content.
std::optional<std::size_t> read_quota_from(const std::map<std::string, std::string>& files) {
  const fs::path root = fs::path(testing::TempDir()) / ("cpu_quota_" + std::to_string(getpid()));
  for (const auto& [name, content] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content;
  }
  const auto quota = read_cpu_quota(root);
  fs::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsRoundedUpInAContainer) {
  EXPECT_EQ(read_quota_from(
                {{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "150000 100000\n"}}),
            2);
}

TEST(CpuQuota, IsTheMinimumOverAncestors) {
  EXPECT_EQ(read_quota_from({{"proc/self/cgroup", "0::/slurm/job:1/step\n"},
                             {"sys/fs/cgroup/slurm/cpu.max", "800000 100000\n"},
                             {"sys/fs/cgroup/slurm/job:1/cpu.max", "300000 100000\n"},
                             {"sys/fs/cgroup/slurm/job:1/step/cpu.max", "max 100000\n"}}),
            3);
}

TEST(CpuQuota, IsReadFromCgroupV1) {
  EXPECT_EQ(read_quota_from({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n"},
                             {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n"},
                             {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            4);
}

TEST(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(read_quota_from({}), std::nullopt);
  EXPECT_EQ(read_quota_from({{"proc/self/cgroup", "4:cpu:/\n0::/\n"},
                             {"sys/fs/cgroup/cpu.max", "max 100000\n"},
                             {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                             {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace tokenmill
