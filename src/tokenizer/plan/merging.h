#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "text/regex/scanner/scanner.h"
#include "tokenizer/models/bpe.h"

namespace tokenmill {

/// The initial token of each common character in a character-level BPE model.
class CharIds {
 public:
  CharIds() = default;
  /// The scanned text has a space wherever the model expects `space`.
  CharIds(const Bpe& bpe, char32_t space);
  void transfer(PlanArchive& archive) { archive(ids_); }
  /// Returns `ByteMerging::kNoToken` for a character that needs `Bpe::append_initial_tokens`.
  [[nodiscard]] TokenId get_id(char32_t code_point) const {
    return ids_[std::min<std::size_t>(code_point, ids_.size() - 1)];
  }

 private:
  std::vector<TokenId> ids_;
};

/// The initial token of each byte in a BPE model, and the merge rank of each pair of bytes.
struct ByteMerging {
  static constexpr TokenId kNoToken = UINT32_MAX;
  ByteMerging() = default;
  /// If `chars` is null, uses the byte-level alphabet. Otherwise uses the ASCII entries of `chars`.
  ByteMerging(const Bpe& bpe, const CharIds* chars);
  void transfer(PlanArchive& archive) { archive(byte_ids, pair_ranks, is_complete); }

  [[nodiscard]] std::uint32_t get_rank(std::uint8_t left, std::uint8_t right) const {
    return pair_ranks[(left << 8) | right];
  }

  std::array<TokenId, 256> byte_ids{};
  SharedSpan<std::uint32_t> pair_ranks;
  /// Whether every byte has a token.
  bool is_complete = false;
};

/// The boundaries that no merge of a model crosses. Both members are empty if no such boundary
/// can be proved.
struct MergeBoundaries {
  /// For a byte-level model.
  static MergeBoundaries from_byte_level_model(const Bpe& bpe, const ByteMerging& bytes);
  /// For a character-level model. The scanned text has a space wherever the model expects `space`.
  /// `word_scanner` is compiled only if `needs_words`, which means that no pre-tokenizer splits the
  /// text into words.
  static MergeBoundaries from_char_level_model(const Bpe& bpe, char32_t space, bool needs_words);
  void transfer(PlanArchive& archive) { archive(safe_splits, word_scanner); }

  /// Boundaries between non-ASCII characters. Has at most one element.
  SharedSpan<SafeSplitTable> safe_splits;
  /// Splits between character classes, which gives words to a model that has no pre-tokenizer.
  std::optional<Scanner> word_scanner;
};

}  // namespace tokenmill
