#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tokenmill::simd {

/// Kernels marked "padded" may read and write this many elements past the end of their arrays.
inline constexpr std::size_t kPadding = 64;

using AsciiTable = std::array<std::uint8_t, 128>;

/// Maps ASCII bytes through `table`, and all other bytes to `non_ascii_value`. Padded.
void translate_ascii(std::span<const std::uint8_t> bytes, const AsciiTable& table,
                     std::uint8_t non_ascii_value, std::uint8_t* out);

/// Writes the offsets of the bytes that have all of `bits` set, and returns their count. Padded.
std::size_t find_bytes_with_bits(std::span<const std::uint8_t> bytes, std::uint8_t bits,
                                 std::uint32_t* out);

/// The size of a prefix of a text that consists of complete lines.
struct LinePrefix {
  std::size_t line_count;
  std::size_t byte_count;
};
/// Measures the first `max_line_count` newline-terminated lines of `bytes`, or all if it has fewer.
LinePrefix measure_lines(std::string_view bytes, std::size_t max_line_count);

/// Splits `text` at each `delimiter` and appends the fields, including empty ones, to `out`.
void split(std::string_view text, char delimiter, std::vector<std::string_view>& out);

/// Bit masks over the first 64 bytes of a text.
struct SpaceMasks {
  /// The ASCII bytes that Python's `str.split` treats as whitespace.
  std::uint64_t ascii;
  /// The lead bytes that may start a non-ASCII whitespace character.
  std::uint64_t non_ascii_candidates;
};
SpaceMasks find_spaces(std::string_view text);

/// The size of each row of `compute_row_minima` must be a multiple of this.
inline constexpr std::size_t kRowGroupSize = 16;

/// A range of the `values` array of `compute_row_minima`.
struct Row {
  std::uint32_t start;
  std::uint32_t size;
};

/// Writes the minimum value of each row to `out`.
void compute_row_minima(const std::uint32_t* values, std::span<const Row> rows, std::uint32_t* out);

/// Finds offsets at which one of a set of one- and two-byte prefixes may start. It can report false
/// positives, but no false negatives. The prefixes are grouped into eight buckets, and an offset is
/// a candidate if one bucket contains all four nibbles of the two bytes at that offset.
class PrefixFilter {
 public:
  /// Adds the first two bytes of `prefix` to the set.
  void add(std::string_view prefix);
  /// Returns the first candidate offset at or after `start`, or `text.size()` if there is none.
  [[nodiscard]] std::size_t find(std::string_view text, std::size_t start) const;

  /// One table for each nibble of the two bytes, low nibble first. A table maps the nibble's value
  /// to a bit mask of the eight buckets that contain that value.
  using NibbleTables = std::array<std::array<std::uint8_t, 16>, 4>;

 private:
  NibbleTables nibbles_{};
  // The bucket bit for each high nibble of a first byte, or 0 if none is assigned.
  std::array<std::uint8_t, 16> buckets_{};
  std::uint8_t next_bucket_ = 1;
};

}  // namespace tokenmill::simd
