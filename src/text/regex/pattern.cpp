#include "text/regex/pattern.h"

#include "text/utf8.h"

namespace tokenmill {

Pattern Pattern::from_literal(std::string_view text) {
  if (text.empty()) return from_regex("");
  return {std::string(text), RegexNode::from_literal(text)};
}

Pattern Pattern::from_regex(std::string_view source) {
  return {Regex(source), parse_regex(source)};
}

Pattern Pattern::from_char_set(const CharSet& chars) {
  return {CharBitmap(chars), RegexNode::from_char_set(chars)};
}

void Pattern::find_all(std::string_view text, std::vector<IndexRange>& matches) const {
  if (text.empty()) return;
  if (const auto* regex = std::get_if<Regex>(&matcher_)) {
    regex->find_all(text, matches);
  } else if (const auto* needle = std::get_if<std::string>(&matcher_)) {
    for (std::size_t offset = text.find(*needle); offset != std::string_view::npos;
         offset = text.find(*needle, offset + needle->size())) {
      matches.push_back({offset, offset + needle->size()});
    }
  } else {
    const auto& chars = std::get<CharBitmap>(matcher_);
    for (std::size_t offset = 0; offset < text.size();) {
      const std::size_t begin = offset;
      if (chars.contains(utf8::decode_next(text, offset))) matches.push_back({begin, offset});
    }
  }
}

void replace_matches(NormalizedString& text, const Pattern& pattern, std::string_view replacement) {
  std::vector<IndexRange> matches;
  pattern.find_all(text.get_text(), matches);
  Rewrite rewrite(text);
  for (const IndexRange match : matches) rewrite.replace(match, replacement);
  rewrite.commit();
}

}  // namespace tokenmill
