#include "loader/sampling/draw_counts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Sample counts are computed as doubles, which represent every integer up to this limit exactly.
constexpr double kMaxEpochSampleCount = 0x1p52;

// Divides `total` into integers proportional to `shares`, by the largest remainder method. `shares`
// must sum to 1.
std::vector<std::uint64_t> apportion_counts(std::uint64_t total,
                                            const std::vector<double>& shares) {
  std::vector<std::uint64_t> counts;
  std::vector<std::pair<double, std::size_t>> negated_remainders;
  std::uint64_t assigned_count = 0;
  for (const double share : shares) {
    const double exact = share * static_cast<double>(total);
    assigned_count += counts.emplace_back(static_cast<std::uint64_t>(exact));
    negated_remainders.emplace_back(std::floor(exact) - exact, negated_remainders.size());
  }
  std::ranges::sort(negated_remainders);
  for (std::size_t index = 0; assigned_count < total && index < counts.size(); ++index) {
    const std::size_t source_index = negated_remainders[index].second;
    if (shares[source_index] == 0) continue;
    ++counts[source_index];
    ++assigned_count;
  }
  return counts;
}

}  // namespace

std::vector<std::uint64_t> count_source_draws(std::span<const std::uint64_t> sizes,
                                              const DrawBudget& budget) {
  if (budget.weights.empty() && !budget.sample_count) return {sizes.begin(), sizes.end()};
  std::vector<double> shares(budget.weights.begin(), budget.weights.end());
  if (shares.empty()) shares.assign(sizes.begin(), sizes.end());
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= sum;
  // Returns the epoch size at which a source has been read exactly once.
  const auto get_exhaustion_size = [&](std::size_t index) {
    return static_cast<double>(sizes[index]) / shares[index];
  };
  double default_size = budget.repeat ? 0 : INFINITY;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    if (shares[index] == 0) continue;
    default_size = budget.repeat ? std::max(default_size, get_exhaustion_size(index))
                                 : std::min(default_size, get_exhaustion_size(index));
  }
  const double total =
      budget.sample_count ? static_cast<double>(*budget.sample_count) : std::round(default_size);
  if (!(total < kMaxEpochSampleCount))
    throw UsageError("the epoch would have over 2^52 samples; check the weights and the budget");
  std::vector<std::uint64_t> counts = apportion_counts(static_cast<std::uint64_t>(total), shares);
  // Rounding must not make a source exceed one pass without `repeat`, or fall short of a pass that
  // it should complete.
  for (std::size_t index = 0; !budget.sample_count && index < counts.size(); ++index) {
    if (shares[index] == 0) continue;
    if (get_exhaustion_size(index) == default_size) counts[index] = sizes[index];
    counts[index] = budget.repeat ? std::max(counts[index], sizes[index])
                                  : std::min(counts[index], sizes[index]);
  }
  return counts;
}

}  // namespace tokenmill
