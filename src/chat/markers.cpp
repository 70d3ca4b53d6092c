#include "chat/markers.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "text/unicode/whitespace.h"

namespace tokenmill::chat {

std::vector<AddedToken> select_visible_tokens(
    const Definition& definition, const std::function<bool(const AddedToken&)>& is_selected) {
  std::vector<AddedToken> tokens;
  for (const AddedToken& token : definition.added_tokens) {
    if (skip_whitespace(token.content, 0) < token.content.size() && is_selected(token))
      tokens.push_back({token.content});
  }
  return tokens;
}

MarkedText::MarkedText(std::string_view rendered) {
  constexpr std::size_t kNone = SIZE_MAX;
  std::vector<bool> is_seen;
  Segment open_segment{kNone};
  std::size_t generation_depth = 0;
  text.reserve(rendered.size());
  for (std::size_t offset = 0; (offset = rendered.find(kMarkerPrefix)) != std::string_view::npos;) {
    const std::string_view marker = rendered.substr(offset, kEscapeMarker.size());
    text.append(rendered.substr(0, offset));
    rendered.remove_prefix(offset + marker.size());
    if (marker == kSegmentIndexMarker) {
      open_segment = {kNone, {text.size()}};
      rendered.remove_prefix(
          std::from_chars(rendered.begin(), rendered.end(), open_segment.index).ptr -
          rendered.begin());
    } else if (marker == kSegmentEndMarker) {
      if (open_segment.index > UINT32_MAX) continue;
      is_seen.resize(std::max(is_seen.size(), open_segment.index + 1));
      if (!is_seen[open_segment.index])
        segments.push_back({open_segment.index, {open_segment.span.begin, text.size()}});
      is_seen[std::exchange(open_segment.index, kNone)] = true;
    } else if (marker == kGenerationBeginMarker) {
      if (generation_depth++ == 0) generation_blocks.push_back({text.size(), text.size()});
    } else if (marker == kGenerationEndMarker) {
      if (generation_depth == 1) generation_blocks.back().end = text.size();
      if (generation_depth > 0) --generation_depth;
    } else if (marker != kSegmentBeginMarker) {
      text.append(marker);
    }
  }
  text.append(rendered);
}

ControlTokens::ControlTokens(const Definition& definition, std::string_view template_text)
    : finder_(select_visible_tokens(definition, [&](const AddedToken& token) {
        return token.special || template_text.contains(token.content);
      })) {
  for (const AddedToken& token : definition.added_tokens) {
    std::string name = token.content;
    std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
    const bool is_tag = name.starts_with('<') || name.starts_with('[');
    if (is_tag && name.contains("think") && !std::ranges::contains(reasoning_tags_, token.content))
      reasoning_tags_.push_back(token.content);
  }
}

std::size_t ControlTokens::escape(std::string_view text, std::string& out) const {
  std::size_t token_count = 0;
  finder_.split(
      NormalizedString(text, NormalizedString::Offsets::kSkip), /*parse_special=*/true,
      [&](const NormalizedString& part) { out.append(part.get_text()); },
      [&](const NormalizedString&, IndexRange span, TokenId) {
        const std::size_t first_char_size = utf8::get_char_size(text[span.begin]);
        out.append(text.substr(span.begin, first_char_size)).append(kEscapeMarker);
        // The rest of the token may contain a shorter token.
        escape(span.slice(text).substr(first_char_size), out);
        ++token_count;
      });
  return token_count;
}

IndexRange ControlTokens::find_reasoning_tag(std::string_view text) const {
  IndexRange first{text.size(), text.size()};
  for (const std::string& tag : reasoning_tags_) {
    if (const std::size_t offset = text.substr(0, first.end).find(tag); offset < first.begin)
      first = {offset, offset + tag.size()};
  }
  return first;
}

}  // namespace tokenmill::chat
