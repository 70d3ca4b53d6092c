#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// Variable-length integers as in protocol buffers: seven bits per byte, least significant first.
namespace tokenmill {

void append_varint(std::uint64_t number, auto& out) {
  for (; number >= 0x80; number >>= 7) out.push_back(static_cast<char>(number | 0x80));
  out.push_back(static_cast<char>(number));
}

/// Decodes a varint and removes it from the front of `bytes`. Returns nullopt if it is truncated or
/// longer than ten bytes.
inline std::optional<std::uint64_t> consume_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

}  // namespace tokenmill
