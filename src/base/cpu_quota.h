#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace tokenmill {

/// Returns how many CPUs this process's cgroup and its ancestors allow, rounded up, or nullopt if
/// none has a quota. Reads cgroup v2 and v1 at their standard mount points under `root`.
std::optional<std::size_t> read_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace tokenmill
