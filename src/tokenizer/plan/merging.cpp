#include "tokenizer/plan/merging.h"

#include <algorithm>
#include <bitset>

#include "text/unicode/unicode_tables.h"
#include "text/utf8.h"
#include "tokenizer/byte_alphabet.h"

namespace tokenmill {
namespace {

// The character classes that word splitting distinguishes: each ASCII punctuation or whitespace
// character, ASCII digits, ASCII letters, other word characters, the space marker, and the rest. An
// ASCII class has the index of one of its characters; 0 is the other control characters below ' '.
class MergeCharClasses {
 public:
  static constexpr std::size_t kClassCount = 131;
  explicit MergeCharClasses(char32_t space) : space_(space) {}

  [[nodiscard]] std::size_t classify(char32_t code_point) const {
    if (code_point == space_) return kSpaceMarker;
    if (code_point >= 0x80) return unicode::is_in<unicode::kWord>(code_point) ? kWord : kOther;
    if ((code_point | 0x20) - 'a' < 26) return 'a';
    if (code_point - '0' < 10) return '0';
    return code_point < '\t' || (code_point > '\r' && code_point < ' ') ? 0 : code_point;
  }

  [[nodiscard]] CharSet to_char_set(const std::bitset<kClassCount>& classes) const {
    std::vector<CharRange> ranges;
    for (char32_t ascii = 0; ascii < 0x80; ++ascii) {
      if (classes[classify(ascii)]) ranges.push_back({ascii, ascii});
    }
    CharSet chars(ranges);
    if (classes[kWord]) chars = chars | word_chars_;
    if (classes[kOther]) chars = chars | other_chars_;
    const CharSet marker = CharSet::from_code_point(space_);
    return classes[kSpaceMarker] ? chars | marker : chars & ~marker;
  }

 private:
  static constexpr std::size_t kWord = 128, kOther = 129, kSpaceMarker = 130;
  CharSet non_ascii_{{0x80, utf8::kMaxCodePoint}};
  CharSet word_chars_ = non_ascii_ & CharSet(unicode::kWord);
  CharSet other_chars_ = non_ascii_ & ~word_chars_;
  char32_t space_;
};

// Returns a pattern for a word: any characters that may each merge with the next, then one more.
// `followers[i]` holds the classes that can merge with a preceding character of class i.
RegexNode build_word_pattern(const MergeCharClasses& classes,
                             const std::array<std::bitset<MergeCharClasses::kClassCount>,
                                              MergeCharClasses::kClassCount>& followers) {
  RegexNode mergeable{.kind = RegexNode::Kind::kAlternation};
  for (std::size_t class_index = 0; class_index < followers.size(); ++class_index) {
    if (followers[class_index].none()) continue;
    const RegexNode lookahead{
        .kind = RegexNode::Kind::kLookahead,
        .children = {RegexNode::from_char_set(classes.to_char_set(followers[class_index]))}};
    mergeable.children.push_back(
        {.children = {RegexNode::from_char_set(classes.to_char_set(
                          std::bitset<MergeCharClasses::kClassCount>().set(class_index))),
                      lookahead}});
  }
  const RegexNode any_char = RegexNode::from_char_set(~CharSet());
  return mergeable.children.empty()
             ? any_char
             : RegexNode{.children = {RegexNode::create_repeat(mergeable, 0), any_char}};
}

// Returns true if every character has initial tokens that do not depend on its neighbors.
bool has_tokens_for_every_char(const Bpe& bpe) {
  if (!bpe.get_options().byte_fallback) return false;
  // 0xF4 is the highest byte in UTF-8.
  for (int byte = 0; byte <= 0xF4; ++byte) {
    const bool has_char = byte < 0x80 && bpe.get_vocabulary().find_id(utf8::encode(byte));
    if (!has_char && !bpe.get_byte_tokens().find_id(byte)) return false;
  }
  return true;
}

}  // namespace

// `ids_` has an entry for each code point below 0x10000, and a last entry for all the others.
CharIds::CharIds(const Bpe& bpe, char32_t space) : ids_(0x10001, ByteMerging::kNoToken) {
  for (const auto [token, id] : bpe.get_vocabulary().get_entries()) {
    if (token.empty() || token.size() > 3 || utf8::get_char_size(token[0]) != token.size())
      continue;
    ids_[utf8::decode_at(token, 0)] = id;
  }
  for (const std::string& symbol : bpe.get_user_symbols()) {
    if (!symbol.empty())
      ids_[std::min<std::size_t>(utf8::decode_at(symbol, 0), 0x10000)] = ByteMerging::kNoToken;
  }
  ids_[' '] = get_id(space);
}

ByteMerging::ByteMerging(const Bpe& bpe, const CharIds* chars) {
  for (char32_t byte = 0; byte < byte_ids.size(); ++byte) {
    if (chars == nullptr) {
      byte_ids[byte] =
          bpe.get_vocabulary().find_id(byte_alphabet::encode_byte(byte)).value_or(kNoToken);
    } else {
      byte_ids[byte] = byte < 0x80 ? chars->get_id(byte) : kNoToken;
    }
  }
  is_complete = std::ranges::count(byte_ids, kNoToken) == 0;
  Buffer<std::uint32_t> ranks;
  std::array<Merges::Key, 256> keys{};
  for (const TokenId left : byte_ids) {
    std::ranges::transform(byte_ids, keys.begin(), [&](TokenId right) {
      return Merges::make_key({std::min(left, Merges::kMaxId), std::min(right, Merges::kMaxId)});
    });
    ranks.resize(ranks.size() + keys.size());
    bpe.get_merges().find_ranks(keys, ranks.end() - keys.size());
  }
  pair_ranks = make_shared_span(std::move(ranks));
}

MergeBoundaries MergeBoundaries::from_byte_level_model(const Bpe& bpe, const ByteMerging& bytes) {
  // A byte with no token is dropped, so its neighbors become adjacent. That is safe only for a lead
  // byte.
  const auto has_token = [&](int byte) { return bytes.byte_ids[byte] != ByteMerging::kNoToken; };
  std::vector<SafeSplitTable> safe_splits(1);
  for (int trail = 0x80; trail < 0xC0; ++trail) {
    if (!has_token(trail)) return {};
    for (int lead = 0xC2; lead <= 0xF4; ++lead) {
      if (!has_token(lead))
        safe_splits[0].add_token(std::string{static_cast<char>(trail), static_cast<char>(lead)});
    }
  }
  std::string token;
  for (const auto& entry : bpe.get_vocabulary().get_entries()) {
    // Only a token with a byte of 0xC0 or above can span a safe split. In the byte-level alphabet,
    // the UTF-8 of each such byte starts with 0xC3.
    if (entry.token.find('\xC3', 1) == std::string_view::npos) continue;
    token.clear();
    if (byte_alphabet::append_decoded_bytes(entry.token, token)) safe_splits[0].add_token(token);
  }
  return {make_shared_span(std::move(safe_splits))};
}

MergeBoundaries MergeBoundaries::from_char_level_model(const Bpe& bpe, char32_t space,
                                                       bool needs_words) {
  if (!has_tokens_for_every_char(bpe)) return {};
  struct TokenEnds {
    char32_t first = 0;
    char32_t last = 0;
    bool is_text = false;
  };
  std::vector<TokenEnds> ends(bpe.get_vocabulary().get_id_limit());
  for (const auto [token, id] : bpe.get_vocabulary().get_entries()) {
    if (token.empty() || models::ByteTokens::parse_byte(token)) continue;
    if (ends[id].is_text) return {};  // Two tokens with one id.
    ends[id] = {utf8::decode_at(token, 0), utf8::decode_before(token, token.size()), true};
  }

  std::vector<SafeSplitTable> safe_splits(1);
  const MergeCharClasses classes(space);
  std::array<std::bitset<MergeCharClasses::kClassCount>, MergeCharClasses::kClassCount> followers;
  const auto add_mergeable_pair = [&](char32_t before, char32_t after) {
    followers[classes.classify(before)].set(classes.classify(after));
    safe_splits[0].add_pair(before, after);
  };
  for (const auto [left, right] : bpe.get_merges().get_pairs()) {
    if (!ends[left].is_text || !ends[right].is_text) return {};
    add_mergeable_pair(ends[left].last, ends[right].first);
  }
  for (const std::string& symbol : bpe.get_user_symbols()) {
    const std::u32string chars = utf8::decode(symbol);
    for (std::size_t index = 1; index < chars.size(); ++index)
      add_mergeable_pair(chars[index - 1], chars[index]);
  }
  const Scanner::Rule word_rule{build_word_pattern(classes, followers)};
  return {make_shared_span(std::move(safe_splits)),
          needs_words ? Scanner::compile({&word_rule, 1}, space) : std::nullopt};
}

}  // namespace tokenmill
