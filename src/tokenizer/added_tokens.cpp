#include "tokenizer/added_tokens.h"

#include <algorithm>

#include "text/unicode/whitespace.h"

namespace tokenmill {
namespace {

std::size_t get_byte_pair_index(char first, char second) {
  return (static_cast<std::size_t>(static_cast<std::uint8_t>(first)) << 8) |
         static_cast<std::uint8_t>(second);
}

bool is_adjacent_to_word(std::string_view text, IndexRange match) {
  const auto is_word = unicode::is_in<unicode::kWord>;
  return (match.begin > 0 && is_word(utf8::decode_before(text, match.begin))) ||
         (match.end < text.size() && is_word(utf8::decode_at(text, match.end)));
}

std::vector<AddedToken> normalize_added_tokens(const Definition& definition) {
  std::vector<AddedToken> tokens = definition.added_tokens;
  for (AddedToken& token : tokens) {
    if (!token.normalized || !definition.normalizer) continue;
    NormalizedString content(token.content);
    definition.normalizer->normalize(content);
    token.content = std::string(content.get_text());
  }
  return tokens;
}

std::vector<AddedToken> filter_by_normalized(std::vector<AddedToken> tokens, bool normalized) {
  std::erase_if(tokens, [&](const AddedToken& token) {
    return token.normalized != normalized || token.content.empty();
  });
  return tokens;
}

Vocabulary build_added_vocabulary(const std::vector<AddedToken>& tokens) {
  std::vector<Vocabulary::Entry> entries;
  entries.reserve(tokens.size());
  for (const AddedToken& token : tokens) entries.push_back({token.content, token.id});
  return Vocabulary(entries);
}

}  // namespace

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<Trie::Entry> entries;
  std::bitset<256> single_word_first_bytes;
  std::bitset<256> last_bytes;
  for (const AddedToken& token : tokens_) {
    const std::string_view text = token.content;
    entries.push_back({text, static_cast<std::uint32_t>(entries.size())});
    prefix_filter_.add(text);
    strips_whitespace_ |= token.rstrip || token.lstrip;
    for (std::size_t offset = 1; offset < text.size(); ++offset)
      unsplittable_pairs_.set(get_byte_pair_index(text[offset - 1], text[offset]));
    last_bytes.set(static_cast<std::uint8_t>(text.back()));
    if (token.single_word) single_word_first_bytes.set(static_cast<std::uint8_t>(text.front()));
  }
  for (std::size_t pair_index = 0; !tokens_.empty() && pair_index < unsplittable_pairs_.size();
       ++pair_index) {
    if (last_bytes[pair_index >> 8] || single_word_first_bytes[pair_index & 0xFF])
      unsplittable_pairs_.set(pair_index);
  }
  trie_ = Trie(std::move(entries));
}

bool AddedTokenFinder::find_next_match(SearchState& search) const {
  const std::string_view bytes = search.text;
  const std::size_t previous_end = search.match.end;
  std::size_t& offset = search.offset;
  while (offset < bytes.size() && (offset = prefix_filter_.find(bytes, offset)) < bytes.size()) {
    const auto [key, token_index] = trie_.find_longest_prefix(bytes.substr(offset));
    IndexRange match{offset, offset + key.size()};
    offset += std::max<std::size_t>(key.size(), 1);
    if (key.empty()) continue;
    const AddedToken& token = tokens_[token_index];
    if (token.was_special && !search.parse_special) {
      ++search.special_text_count;
      continue;
    }
    if (token.single_word && is_adjacent_to_word(bytes, match)) continue;
    if (token.lstrip)
      match.begin =
          std::max(previous_end, skip_whitespace_backward(bytes, match.begin, previous_end));
    if (token.rstrip) match.end = skip_whitespace(bytes, std::max(match.end, previous_end));
    search.match = {std::min(match.begin, match.end), match.end};
    search.id = token.id;
    return true;
  }
  return false;
}

bool AddedTokenFinder::can_split(const SplitContext& context) const {
  const std::string_view left = context.left.get_text();
  if (strips_whitespace_ && is_whitespace(utf8::decode_before(left, left.size()))) return false;
  return !unsplittable_pairs_[get_byte_pair_index(left.back(), context.right.get_text().front())];
}

Segmenter::Segmenter(const Definition& definition)
    : Segmenter(definition, normalize_added_tokens(definition)) {}

Segmenter::Segmenter(const Definition& definition, const std::vector<AddedToken>& normalized_tokens)
    : content_vocabulary_(build_added_vocabulary(definition.added_tokens)),
      normalized_vocabulary_(build_added_vocabulary(normalized_tokens)),
      raw_finder_(filter_by_normalized(normalized_tokens, false)),
      normalized_finder_(filter_by_normalized(normalized_tokens, true)) {}

std::vector<Piece> Segmenter::split_into_pieces(const NormalizedString& text,
                                                const Normalizer* normalizer,
                                                bool parse_special) const {
  std::vector<Piece> pieces;
  split(
      text, normalizer, parse_special,
      [&](const NormalizedString& segment) { pieces.push_back({segment}); },
      [&](const NormalizedString& source_text, IndexRange span, TokenId id) {
        pieces.push_back({source_text.slice(span), id});
      });
  return pieces;
}

bool Segmenter::can_split(SplitContext& context, const Normalizer* normalizer) const {
  return raw_finder_.can_split(context) &&
         (normalizer == nullptr || normalizer->can_split(context)) &&
         normalized_finder_.can_split(context);
}

}  // namespace tokenmill
