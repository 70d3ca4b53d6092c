#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "tokenmill/base/random.h"

namespace tokenmill {

/// Returns the image of `index` under a pseudorandom permutation of [0, `size`) that `key` selects,
/// in constant memory. A Feistel network permutes the range up to the next power of four (at
/// least 64), and is reapplied until the result is below `size` (cycle walking). Saved loader
/// states depend on this exact permutation.
constexpr std::uint64_t permute_index(std::uint64_t index, std::uint64_t size, std::uint64_t key) {
  if (size == 1) return 0;
  constexpr int kRounds = 6;
  const int half_bits = std::max(3, (std::bit_width(size - 1) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half_bits) - 1;
  do {
    std::uint64_t left = index >> half_bits;
    std::uint64_t right = index & mask;
    for (int round = 0; round < kRounds; ++round)
      left = std::exchange(right, left ^ (mix_seed(key, (right * kRounds) + round) & mask));
    index = (left << half_bits) | right;
  } while (index >= size);
  return index;
}

}  // namespace tokenmill
