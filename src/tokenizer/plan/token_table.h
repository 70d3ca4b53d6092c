#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/shared_span.h"
#include "simd/tables.h"
#include "text/regex/scanner/scanner.h"
#include "tokenizer/plan/piece_key.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/tokenizer/ids.h"

namespace tokenmill {

/// The first-level cache: maps recent short pieces to an id, or to a link to ids in a `PieceCache`.
/// It is direct-mapped, and fits a core's private CPU cache.
class TokenTable {
 public:
  using Contents = SharedSpan<simd::ShortKeyRow>;

  /// `initial` is empty, or the contents of another table.
  explicit TokenTable(const Contents& initial)
      : memory_(allocate_table((kRowCount + 1) * sizeof(Row))),
        rows_(static_cast<Row*>(memory_.get())) {
    reset(initial);
  }
  void reset(const Contents& initial) const {
    std::fill(std::ranges::copy(initial, rows_).out, rows_ + kRowCount, Row{});
    // Separators and long pieces have key 0, which maps to row 0 and must not match an empty row.
    if (initial.empty()) rows_[0].key[0] = 1;
  }
  [[nodiscard]] Contents take_contents() && { return {{rows_, kRowCount}, std::move(memory_)}; }

  /// Writes each piece's value to `ids`, and the indices of the pieces whose value is not an id to
  /// `misses`. Returns the number of misses.
  std::size_t look_up(const char* text, const Pieces& pieces, TokenId* ids,
                      std::uint32_t* misses) const {
    return simd::look_up_short_keys(
        rows_, {text, pieces.get_begins(), pieces.get_ends(), pieces.size()}, ids, misses);
  }

  /// Stores `value` if the piece has at most `Row::kMaxKeyLength` bytes. A longer piece goes to a
  /// dummy row, to avoid a branch.
  void insert_if_short(const PieceKey& key, std::uint32_t value) const {
    const auto& mask = kPrefixMasks[std::min<std::size_t>(key.size, 16)];
    const std::uint64_t head = key.first ^ mask[0];
    const Row row{{static_cast<std::uint32_t>(head), static_cast<std::uint32_t>(head >> 32),
                   static_cast<std::uint32_t>(key.second ^ mask[1])},
                  value};
    const std::size_t short_mask = -static_cast<std::size_t>(key.size <= Row::kMaxKeyLength);
    rows_[(row.compute_index() & short_mask) | (kRowCount & ~short_mask)] = row;
  }

 private:
  using Row = simd::ShortKeyRow;
  static constexpr std::size_t kRowCount = std::size_t{1} << Row::kHashBits;

  std::shared_ptr<void> memory_;
  Row* rows_;
};

}  // namespace tokenmill
