#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/bits.h"

namespace tokenmill {

/// Records the pairs of adjacent characters that some token spans. No BPE merge can cross any other
/// pair, so a piece of text can be split there, at a *safe split point*, without changing its token
/// ids. Such splits turn a clause of Chinese that is not in the piece cache into words that are.
/// The table may miss a safe split point, but never reports an unsafe one.
class SafeSplitTable {
 public:
  SafeSplitTable();
  /// `token` is raw bytes, and may start or end inside a character.
  void add_token(std::string_view token);
  void add_pair(char32_t before, char32_t after) {
    set_bit(spanned_chars_, compute_slot(before, after));
  }

  /// Returns 1 if it is safe to split between `before` and `after`, and 0 otherwise.
  /// `boundary_bytes` is the last byte of `before` and the first byte of `after`, in memory order.
  /// Only a split between two non-ASCII characters is reported as safe.
  [[nodiscard]] unsigned is_safe_between(char32_t before, char32_t after,
                                         std::uint16_t boundary_bytes) const {
    return ~(get_bit(spanned_chars_, compute_slot(before, after)) |
             get_bit(spanned_bytes_, boundary_bytes)) &
           1;
  }

 private:
  static constexpr int kSlotBits = 20;
  // Only bit 0 of the result is meaningful. The caller masks off the other bits.
  static std::uint64_t get_bit(const auto& words, std::size_t index) {
    return words[index / 64] >> (index % 64);
  }
  static void set_bit(auto& words, std::size_t index) {
    words[index / 64] |= std::uint64_t{1} << (index % 64);
  }
  // Hashes a pair to a bit index. The low 9 bits of `after` are not hashed, so for the same
  // `before`, the letters of one alphabet map to the same 512-bit cache line.
  static std::size_t compute_slot(std::uint64_t before, char32_t after) {
    return ((((before << 21) | (after >> 9)) * kGoldenRatio) >> (64 - kSlotBits)) ^ (after & 511);
  }

  std::array<std::uint64_t, (1U << kSlotBits) / 64> spanned_chars_{};
  // Byte pairs, for tokens that contain only part of one of the two characters.
  std::array<std::uint64_t, (1U << 16) / 64> spanned_bytes_{};
};

}  // namespace tokenmill
