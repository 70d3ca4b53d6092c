#include "simd/targets.h"

#include "simd/highway_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <cstdlib>

#include "tokenmill/base/error.h"

namespace tokenmill::simd {
namespace {

// Cached, because after `set_target` Highway reports only the selected target.
const std::vector<std::int64_t>& get_machine_targets() {
  static const auto targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string> get_supported_targets() {
  std::vector<std::string> names;
  for (const std::int64_t target : get_machine_targets())
    names.emplace_back(hwy::TargetName(target));
  return names;
}

std::string get_active_target() {
  return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
}

void set_target(std::string_view name) {
  for (const std::int64_t target : get_machine_targets()) {
    if (name == hwy::TargetName(target)) return hwy::SetSupportedTargetsForTest(target);
  }
  throw UsageError(fmt::format("this machine has no SIMD target {}; choose one of {}", quote(name),
                               fmt::join(get_supported_targets(), ", ")));
}

void set_target_from_environment() {
  const char* name = std::getenv("TOKENMILL_SIMD");
  if (name != nullptr && *name != '\0') set_target(name);
}

}  // namespace tokenmill::simd
