#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/bits.h"

namespace tokenmill {

/// `kPrefixMasks[n]` selects the first n bytes of two 64-bit words.
inline constexpr auto kPrefixMasks = [] {
  std::array<std::array<std::uint64_t, 2>, 17> masks{};
  for (std::size_t size = 0; size < masks.size(); ++size) {
    for (std::size_t byte = 0; byte < size; ++byte) {
      masks[size][byte / 8] |= std::uint64_t{0xFF} << (byte % 8 * 8);
    }
  }
  return masks;
}();

/// The key of a piece, which is a range of text that the scanner finds, usually a word. It holds
/// the piece's size with its first 16 and last 8 bytes, loaded without a branch. At least 16 bytes
/// must be readable at the start of the piece.
struct PieceKey {
  /// Up to this size, equal keys imply equal pieces.
  static constexpr std::size_t kMaxExactSize = 24;

  PieceKey() = default;
  explicit PieceKey(std::string_view text) : size(text.size()) {
    const char* piece = text.data();
    const auto& mask = kPrefixMasks[std::min<std::size_t>(size, 16)];
    first = load<std::uint64_t>(piece) & mask[0];
    second = load<std::uint64_t>(piece + 8) & mask[1];
    last = load<std::uint64_t>(piece + std::max<std::size_t>(size, 8) - 8) & mask[0];
  }

  [[nodiscard]] std::uint64_t hash() const {
    const auto product =
        static_cast<__uint128_t>(first ^ kGoldenRatio) * ((second + size) ^ ~kGoldenRatio);
    return (static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product) ^ last ^
            (last >> 32)) *
           kGoldenRatio;
  }
  [[nodiscard]] bool operator==(const PieceKey& other) const {
    return ((first ^ other.first) | (second ^ other.second) | (last ^ other.last) |
            (size ^ other.size)) == 0;
  }

  std::size_t size;
  std::uint64_t first;
  std::uint64_t second;
  std::uint64_t last;
};

}  // namespace tokenmill
