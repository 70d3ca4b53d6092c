#pragma once

#include <array>
#include <bit>
#include <vector>

#include "base/bits.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/records/cells.h"

/// Serializes cells of mixed types as bytes: a one-byte type index, an eight-byte value or text
/// size, and any text. This encoding only passes cells from a features field to `read_table`, and
/// is never written to disk. Only integer, floating-point and string cells are supported, and a
/// float is read back as a double.
namespace tokenmill::tabular::mixed_cells {

inline void append(const Cell& cell, Buffer<char>& out) {
  const auto* text = std::get_if<std::string>(&cell);
  std::uint64_t bits = text != nullptr ? text->size() : 0;
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) bits = *integer;
  if (const auto* float32 = std::get_if<float>(&cell))
    bits = std::bit_cast<std::uint64_t>(double{*float32});
  if (const auto* float64 = std::get_if<double>(&cell))
    bits = std::bit_cast<std::uint64_t>(*float64);
  out.push_back(static_cast<char>(cell.index()));
  out.append(std::bit_cast<std::array<char, sizeof bits>>(bits));
  if (text != nullptr) out.append(*text);
}

inline void read(std::string_view bytes, std::vector<Cell>& out) {
  while (!bytes.empty()) {
    const std::size_t type_index = static_cast<std::uint8_t>(bytes[0]);
    // An integer, the bits of a double, or the size of the text that follows.
    const auto payload = load<std::int64_t>(&bytes[1]);
    bytes.remove_prefix(1 + sizeof payload);
    if (type_index == Cell(std::string()).index()) {
      out.emplace_back(std::string(bytes.substr(0, payload)));
      bytes.remove_prefix(payload);
    } else {
      out.push_back(type_index == Cell(payload).index() ? Cell(payload)
                                                        : Cell(std::bit_cast<double>(payload)));
    }
  }
}

}  // namespace tokenmill::tabular::mixed_cells
