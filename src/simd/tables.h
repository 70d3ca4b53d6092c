#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/bits.h"

/// Kernels for batched hash table lookups.
namespace tokenmill::simd {

/// A row of a direct-mapped hash table whose keys are short strings.
struct ShortKeyRow {
  static constexpr std::size_t kMaxKeyLength = 12;
  static constexpr int kHashBits = 16;
  /// Set in kAbsent, and in any stored value that the caller must resolve further.
  static constexpr std::uint32_t kMissFlag = 1U << 31;
  static constexpr std::uint32_t kAbsent = UINT32_MAX;
  static constexpr std::array<std::uint32_t, 3> kMultipliers{0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D};

  /// The string's bytes, inverted and padded with zeros. UTF-8 never contains 0xFF, so the key also
  /// encodes the string's length.
  std::array<std::uint32_t, 3> key;
  std::uint32_t value;

  [[nodiscard]] std::size_t compute_index() const {
    return ((key[0] * kMultipliers[0]) + (key[1] * kMultipliers[1]) + (key[2] * kMultipliers[2])) >>
           (32 - kHashBits);
  }
};

/// Byte ranges of a text. `begins` and `ends` have `count` elements, followed by kPadding (see
/// kernels.h) more that also hold valid text offsets.
struct TextRanges {
  const char* text;
  const std::uint32_t* begins;
  const std::uint32_t* ends;
  std::size_t count;
};

/// Looks up the text of each range. Writes to `values` the value in the row that the text hashes
/// to, or kAbsent if that row has a different key. Writes to `misses` the indices of the ranges
/// whose value has kMissFlag set, and returns their count. A range longer than kMaxKeyLength has
/// key 0. May read and write kPadding elements past the end of the arrays.
std::size_t look_up_short_keys(const ShortKeyRow* rows, const TextRanges& ranges,
                               std::uint32_t* values, std::uint32_t* misses);

/// A hash table whose buckets are one cache line each. A slot holds a key in its high bits and a
/// value in its low kValueBits bits, or 0 if it is empty. A full bucket overflows into the next.
struct BucketTable {
  static constexpr std::size_t kSlotsPerBucket = 8;
  static constexpr int kValueBits = 22;
  static constexpr std::uint32_t kAbsent = (1U << kValueBits) - 1;

  /// Returns the first bucket to probe for `key`. Here and in `look_up_buckets`, keys are already
  /// shifted left by kValueBits, as in a slot.
  [[nodiscard]] const std::uint64_t* get_home_bucket(std::uint64_t key) const {
    return slots +
           (((((key >> kValueBits) * kGoldenRatio) >> 32) * bucket_count >> 32) * kSlotsPerBucket);
  }

  const std::uint64_t* slots;
  std::size_t bucket_count;
};

/// Writes the value of each of `keys` to `values`, or kAbsent if the key is not in `table`.
void look_up_buckets(BucketTable table, std::span<const std::uint64_t> keys, std::uint32_t* values);

}  // namespace tokenmill::simd
