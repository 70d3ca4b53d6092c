#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

/// Unless documented otherwise, these functions require valid UTF-8.
namespace tokenmill::utf8 {

inline constexpr char32_t kMaxCodePoint = 0x10FFFF;

constexpr std::uint8_t get_byte(std::string_view text, std::size_t offset) {
  return static_cast<std::uint8_t>(text[offset]);
}

inline std::span<const std::uint8_t> as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

constexpr bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

/// Returns the size in bytes of the character that starts with `lead`.
constexpr std::size_t get_char_size(char lead) {
  const auto byte = static_cast<std::uint8_t>(lead);
  return 1 + (byte >= 0xC0 ? 1 : 0) + (byte >= 0xE0 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0);
}

/// Decodes the character at `offset`, and advances `offset` past it.
constexpr char32_t decode_next(std::string_view text, std::size_t& offset) {
  const char32_t lead = get_byte(text, offset++);
  const auto read_continuation = [&] -> char32_t { return get_byte(text, offset++) & 0x3F; };
  if (lead < 0x80) return lead;
  const char32_t two_byte_bits = (lead << 6) | read_continuation();
  if (lead < 0xE0) return two_byte_bits & 0x7FF;
  const char32_t three_byte_bits = (two_byte_bits << 6) | read_continuation();
  return lead < 0xF0 ? three_byte_bits & 0xFFFF
                     : ((three_byte_bits << 6) | read_continuation()) & 0x1FFFFF;
}

constexpr char32_t decode_at(std::string_view text, std::size_t offset) {
  return decode_next(text, offset);
}

/// Returns the last character boundary at or before `offset`. The end of `text` is a boundary.
constexpr std::size_t floor_char_boundary(std::string_view text, std::size_t offset) {
  while (offset > 0 && offset < text.size() && is_continuation_byte(text[offset])) --offset;
  return offset;
}

/// Returns the first character boundary at or after `offset`.
constexpr std::size_t ceil_char_boundary(std::string_view text, std::size_t offset) {
  while (offset < text.size() && is_continuation_byte(text[offset])) ++offset;
  return offset;
}

constexpr char32_t decode_before(std::string_view text, std::size_t offset) {
  return decode_at(text, floor_char_boundary(text, offset - 1));
}

std::string encode(char32_t code_point);
std::u32string decode(std::string_view text);
std::size_t count_chars(std::string_view text);

/// Returns the offset of the first invalid sequence in arbitrary `bytes`, or nullopt if there is
/// none.
std::optional<std::size_t> find_invalid(std::string_view bytes);

/// Converts arbitrary `bytes` to valid UTF-8. Each maximal invalid sequence becomes U+FFFD, as in
/// Rust and Python.
std::string replace_invalid(std::string_view bytes);

}  // namespace tokenmill::utf8
