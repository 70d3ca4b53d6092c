#include "tokenizer/aligned_tokens.h"

#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

void check_unsplit_text_size(std::string_view text) {
  constexpr std::size_t kMaxUnsplitBytes = std::size_t{256} << 20;
  if (text.size() <= kMaxUnsplitBytes) return;
  throw DataError(
      "over 256 MiB of text has no point at which the tokenizer can split it; split the document");
}

void AlignedTokens::add_word(const Piece& piece, const Model& model) {
  const NormalizedString& text = piece.text;
  // As in `tokenizers`, offsets outside the piece are returned unchanged.
  const auto to_original_range = [&](IndexRange span) {
    return span.end > text.get_text().size() ? span : text.to_original_range(span);
  };
  if (piece.added_token_id) {
    add_token_with_text(*piece.added_token_id, to_original_range({0, text.get_text().size()}),
                        text.get_text());
  } else if (piece.tokens) {
    for (const TokenWithText& token : *piece.tokens)
      add_token_with_text(token.id, to_original_range(token.offsets), token.text);
  } else {
    check_unsplit_text_size(text.get_text());
    tokens_.clear();
    model.tokenize(text.get_text(), tokens_);
    for (const auto [id, offsets, is_verbatim] : tokens_) {
      is_verbatim
          ? add_token_with_text(id, to_original_range(offsets), offsets.slice(text.get_text()))
          : add_token(id, to_original_range(offsets));
    }
  }
  ++word_index;
}

void AlignedTokens::truncate(std::size_t token_count) {
  ids.resize(token_count);
  alignment.locations.resize(token_count);
  alignment.token_text_overrides.erase(alignment.token_text_overrides.lower_bound(token_count),
                                       alignment.token_text_overrides.end());
}

void AlignedTokens::convert_offsets_to_chars(std::string_view text, std::size_t first_token_index) {
  const bool is_ascii = utf8::count_chars(text) == text.size();
  // A lookup table is needed because offsets are not always increasing.
  Buffer<std::uint32_t> char_offsets;
  if (!is_ascii) {
    char_offsets.resize(text.size() + 1);
    std::uint32_t char_count = char_offsets[0] = 0;
    for (std::size_t offset = 1; offset < text.size(); ++offset)
      char_offsets[offset] = char_count += utf8::is_continuation_byte(text[offset]) ? 0 : 1;
    char_offsets[text.size()] = char_count + 1;
  }
  const auto to_char_offset = [&](std::uint32_t offset) {
    return is_ascii ? offset : char_offsets[offset];
  };
  for (Encoding::TokenLocation& location :
       std::span(alignment.locations).subspan(first_token_index)) {
    // Byte fallback can produce offsets past the end of `text`. As in `tokenizers`, a token that
    // begins at or past the end keeps its offsets, and a token that only ends past the end gets a
    // length of 2.
    if (location.begin >= text.size()) continue;
    location.begin = to_char_offset(location.begin);
    location.end = location.end > text.size() ? location.begin + 2 : to_char_offset(location.end);
  }
}

}  // namespace tokenmill
