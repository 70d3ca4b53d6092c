#pragma once

#include <fmt/format.h>

#include "tokenmill/base/error.h"
#include "tokenmill/loader/options.h"

namespace tokenmill {

/// Throws UsageError with the formatted `message` unless `condition` is true.
template <class... Args>
void require_option(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) throw UsageError(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws UsageError if `value` is 0. An unset `value` is valid.
inline void require_positive_option(std::string_view name, std::optional<std::uint64_t> value) {
  require_option(value != 0U, "{} must be at least 1, got 0", name);
}

/// Throws UsageError unless `value` is from 0 to 1.
inline void require_probability(std::string_view name, double value) {
  require_option(value >= 0 && value <= 1, "{} must be from 0 to 1, got {}", name, value);
}

/// Checks the ranges that are the same for every field type.
void validate_common_ranges(const LoaderOptions& options);

}  // namespace tokenmill
