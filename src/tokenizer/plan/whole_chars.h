#pragma once

#include <cstdint>

#include "tokenizer/plan/merging.h"

namespace tokenmill {

/// Lets a byte-level model start merging from a character's token instead of its bytes, which saves
/// about half of the merges in non-Latin scripts.
///
/// The ids are unchanged if the bytes merge into that token before any rule could merge some of
/// those bytes, or the token, with a neighbor. A rule that could do so sooner is a *conflict*. If
/// there is no conflict, a merge within the character has priority until its token is complete.
class WholeChars {
 public:
  WholeChars() = default;
  /// Requires that every byte has a token.
  WholeChars(const Bpe& bpe, const ByteMerging& bytes);
  void transfer(PlanArchive& archive) {
    archive(chars_, start_conflict_ranks_, end_conflict_ranks_);
  }

  /// Writes the tokens that merging can start from to `out`, and returns their end. `piece` must be
  /// followed by a readable byte, and `out` must have capacity for `piece.size()` tokens.
  TokenId* write_initial_tokens(std::string_view piece, const ByteMerging& bytes,
                                TokenId* out) const;

 private:
  struct CharToken {
    TokenId id = 0;
    // The highest rank among the merges that produce the token, or `kNoRank` if the character's
    // bytes do not merge into one token.
    std::uint32_t rank = Merges::kNoRank;
  };
  static CharToken merge_single_char(std::span<const std::uint8_t> text, const Merges& merges,
                                     const ByteMerging& bytes);

  // Indexed by code point, for characters of two and three bytes.
  SharedSpan<CharToken> chars_;
  // Indexed by the two bytes at a character boundary: the lowest rank of a conflict across that
  // boundary, for the character that starts there and for the character that ends there.
  SharedSpan<std::uint32_t> start_conflict_ranks_;
  SharedSpan<std::uint32_t> end_conflict_ranks_;
};

}  // namespace tokenmill
