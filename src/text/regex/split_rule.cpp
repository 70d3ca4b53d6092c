#include "text/regex/split_rule.h"

#include <optional>

namespace tokenmill {

bool DelimiterPolicy::should_join(bool follows_match, bool is_match) const {
  const bool follows_delimiter = follows_match != invert;
  const bool is_delimiter = is_match != invert;
  switch (behavior) {
    case SplitBehavior::kMergedWithPrevious:
      return is_delimiter && !follows_delimiter;
    case SplitBehavior::kMergedWithNext:
      return follows_delimiter && !is_delimiter;
    case SplitBehavior::kContiguous:
      return follows_delimiter == is_delimiter;
    default:
      return false;
  }
}

std::vector<IndexRange> SplitRule::split(std::string_view text) const {
  std::vector<IndexRange> matches;
  pattern.find_all(text, matches);
  std::vector<IndexRange> pieces;
  // Whether the previous segment is a match, or nullopt before the first segment.
  std::optional<bool> follows_match;
  std::size_t offset = 0;
  const auto add_segment = [&](std::size_t end, bool is_match) {
    if (follows_match && delimiter_policy.should_join(*follows_match, is_match)) {
      pieces.back().end = end;
    } else if (!delimiter_policy.should_drop(is_match)) {
      pieces.push_back({offset, end});
    }
    follows_match = is_match;
    offset = end;
  };
  for (const IndexRange match : matches) {
    if (offset < match.begin) add_segment(match.begin, /*is_match=*/false);
    add_segment(match.end, /*is_match=*/true);
  }
  if (offset < text.size()) add_segment(text.size(), /*is_match=*/false);
  std::erase_if(pieces, [](IndexRange piece) { return piece.empty(); });
  return pieces;
}

}  // namespace tokenmill
