#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace tokenmill {

/// Returns output number `counter` of the SplitMix64 generator that starts from `seed`.
constexpr std::uint64_t mix_seed(std::uint64_t seed, std::uint64_t counter) {
  seed += (counter + 1) * 0x9E3779B97F4A7C15;
  seed = (seed ^ (seed >> 30)) * 0xBF58476D1CE4E5B9;
  seed = (seed ^ (seed >> 27)) * 0x94D049BB133111EB;
  return seed ^ (seed >> 31);
}

/// A seeded random number generator with no setup cost. Its results do not depend on the standard
/// library.
class Random {
 public:
  using result_type = std::uint64_t;
  explicit constexpr Random(std::uint64_t seed) : seed_(seed) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }
  result_type operator()() { return mix_seed(seed_, counter_++); }

  /// Returns a uniform integer in [0, `bound`).
  std::uint64_t next_below(std::uint64_t bound) {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>((*this)()) * bound) >> 64);
  }
  /// Returns a uniform number in [0, 1).
  double next_double() { return static_cast<double>((*this)() >> 11) * 0x1p-53; }

  /// Moves a uniform random sample of `count` items to the front of `items`, in random order.
  void partial_shuffle(auto& items, std::size_t count) {
    for (std::size_t index = 0; index < count; ++index)
      std::swap(items[index], items[index + next_below(items.size() - index)]);
  }
  void shuffle(auto& items) { partial_shuffle(items, items.size()); }

 private:
  std::uint64_t seed_;
  std::uint64_t counter_ = 0;
};

}  // namespace tokenmill
