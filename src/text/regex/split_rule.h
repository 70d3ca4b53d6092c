#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/regex/pattern.h"
#include "tokenmill/text/index_range.h"

namespace tokenmill {

/// How delimiters are handled when text is split.
enum class SplitBehavior : std::uint8_t {
  kRemoved,
  kIsolated,
  kMergedWithPrevious,
  kMergedWithNext,
  kContiguous
};

/// A pattern divides text into segments, each a match or a gap between matches. This policy
/// determines how the segments become pieces.
struct DelimiterPolicy {
  SplitBehavior behavior = SplitBehavior::kIsolated;
  /// If true, the gaps are the delimiters instead of the matches.
  bool invert = false;

  [[nodiscard]] bool should_drop(bool is_match) const {
    return behavior == SplitBehavior::kRemoved && is_match != invert;
  }
  /// Returns true if a segment belongs to the same piece as the previous segment.
  [[nodiscard]] bool should_join(bool follows_match, bool is_match) const;
};

struct SplitRule {
  Pattern pattern;
  DelimiterPolicy delimiter_policy;

  /// Returns the pieces of `text`, none of which is empty.
  [[nodiscard]] std::vector<IndexRange> split(std::string_view text) const;
};

}  // namespace tokenmill
