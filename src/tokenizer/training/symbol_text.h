#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "text/utf8.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/base/error.h"
#include "tokenmill/text/counted_word.h"

namespace tokenmill::training {

/// Bit flags for a character's position in its word.
enum WordPosition : std::uint8_t { kNotFirst = 1, kLast = 2 };
inline constexpr unsigned kPositionFlagCombinationCount = 4;

/// Calls `visit(code_point, position_flags)` for each character of `word`.
template <class Visit>
void for_each_char(std::string_view word, const Visit& visit) {
  for (std::size_t offset = 0; offset < word.size();) {
    const unsigned not_first_flag = offset > 0 ? kNotFirst : 0;
    const char32_t code_point = utf8::decode_next(word, offset);
    visit(code_point, not_first_flag | (offset == word.size() ? kLast : 0));
  }
}

/// The symbols of all distinct words in one array, `cells`, with `kBoundary` before and after each
/// word. A *symbol* is a nonzero code for a character or a token. A block of `kBlockSize` cells
/// holds only words with the same frequency, so `block_frequencies` has one entry for each block.
template <class Symbol>
struct SymbolText {
  static constexpr Symbol kBoundary = 0;
  static constexpr std::size_t kBlockSize = 64;

  /// `words` are sorted by descending count. `write_symbols(word, out)` writes at most two symbols
  /// for each byte of `word`, and returns their end.
  template <class WriteSymbols>
  SymbolText(std::span<const CountedWord> words, const WriteSymbols& write_symbols) {
    cells.push_back(kBoundary);
    for (const CountedWord& word : words) {
      while (!block_frequencies.empty() && block_frequencies.back() != word.count &&
             cells.size() % kBlockSize != 0)
        cells.push_back(kBoundary);
      cells.commit_append(write_symbols(word.token, cells.prepare_append(2 * word.token.size())));
      cells.push_back(kBoundary);
      if (cells.size() >= UINT32_MAX)
        throw DataError(
            "the distinct words have over 4 billion characters; train on a sample, or use a "
            "pre-tokenizer that splits more");
      block_frequencies.resize((cells.size() + kBlockSize - 1) / kBlockSize, word.count);
    }
  }

  [[nodiscard]] std::uint64_t get_word_frequency(std::size_t position) const {
    return block_frequencies[position / kBlockSize];
  }

  Buffer<Symbol> cells;
  std::vector<std::uint64_t> block_frequencies;
};

}  // namespace tokenmill::training
