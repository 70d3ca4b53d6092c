#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/token_source.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill {

/// Throws DataError if `text`, which has no split point, exceeds 256 MiB. Encoding such text takes
/// up to 140 bytes of memory per input byte.
void check_unsplit_text_size(std::string_view text);

/// Token ids and their alignment, in the form that both the reference path (which runs the
/// definition's stages one by one) and the compiled plan produce. Offsets are in bytes.
struct AlignedTokens {
  Buffer<TokenId> ids;
  Alignment alignment;
  /// The word index that new tokens receive.
  std::uint32_t word_index = 0;

  void add_token(TokenId id, IndexRange origin) {
    ids.push_back(id);
    alignment.locations.push_back({static_cast<std::uint32_t>(origin.begin),
                                   static_cast<std::uint32_t>(origin.end), word_index});
  }
  void add_token_with_text(TokenId id, IndexRange origin, std::string_view token_text) {
    alignment.token_text_overrides.emplace_hint(alignment.token_text_overrides.end(), ids.size(),
                                                token_text);
    add_token(id, origin);
  }

  /// Adds `piece` as one word. Tokenizes it with `model` unless it already has tokens.
  void add_word(const Piece& piece, const Model& model);
  /// Removes all but the first `token_count` tokens.
  void truncate(std::size_t token_count);
  /// Converts the offsets of the tokens from `first_token_index` on to character offsets in `text`.
  void convert_offsets_to_chars(std::string_view text, std::size_t first_token_index);

 private:
  // A buffer for the model's output, which `add_word` reuses.
  std::vector<Token> tokens_;
};

}  // namespace tokenmill
