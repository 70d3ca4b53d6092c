#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tokenmill::simd {

/// Returns the instruction sets that this build includes and this CPU supports, best first.
std::vector<std::string> get_supported_targets();

/// Returns the target in use, which is the best one unless `set_target` selected another.
std::string get_active_target();

/// Selects the target `name`, for tests and benchmarks. No other thread may be running a kernel.
void set_target(std::string_view name);

/// Calls `set_target` if the environment variable TOKENMILL_SIMD is set.
void set_target_from_environment();

}  // namespace tokenmill::simd
