#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace tokenmill {

static_assert(std::endian::native == std::endian::little, "the formats are little-endian");

/// Reads a T from an address that need not be aligned.
template <class T>
T load(const void* unaligned) {
  T value;
  std::memcpy(&value, unaligned, sizeof value);
  return value;
}

/// 2^64 divided by the golden ratio, for Fibonacci hashing: multiplying by it mixes a key into the
/// top bits.
inline constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

}  // namespace tokenmill
