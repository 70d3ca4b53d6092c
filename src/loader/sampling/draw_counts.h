#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tokenmill {

/// What determines the size of an epoch or a stage.
struct DrawBudget {
  /// A weight for each source, or empty to weight each source by its size.
  std::span<const double> weights;
  /// If unset, the epoch ends when the first source is exhausted, or with `repeat` the last.
  std::optional<std::uint64_t> sample_count;
  bool repeat = false;
};

/// Returns how many samples to draw from each source, given the number of samples that each has in
/// `sizes`. Throws UsageError if the total is over 2^52.
std::vector<std::uint64_t> count_source_draws(std::span<const std::uint64_t> sizes,
                                              const DrawBudget& budget);

}  // namespace tokenmill
