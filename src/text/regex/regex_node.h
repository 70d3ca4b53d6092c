#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "text/unicode/char_set.h"

namespace tokenmill {

/// A node of a regex syntax tree. Matching follows Perl: alternatives are tried in order, and
/// repeats are greedy.
struct RegexNode {
  enum class Kind : std::uint8_t {
    kChar,
    kSequence,
    kAlternation,
    kRepeat,
    kLookahead,
    kNegativeLookahead
  };
  static constexpr std::uint32_t kUnbounded = UINT32_MAX;

  static RegexNode from_char_set(CharSet chars) {
    return {.kind = Kind::kChar, .chars = std::move(chars)};
  }
  static RegexNode create_repeat(RegexNode body, std::uint32_t min_count,
                                 std::uint32_t max_count = kUnbounded) {
    return {.kind = Kind::kRepeat,
            .children = {std::move(body)},
            .min_count = min_count,
            .max_count = max_count};
  }
  static RegexNode from_literal(std::string_view text);

  [[nodiscard]] bool can_match_empty() const;

  Kind kind = Kind::kSequence;
  CharSet chars;
  std::vector<RegexNode> children;
  std::uint32_t min_count = 0;
  std::uint32_t max_count = 0;
};

/// Parses a pattern that Oniguruma accepts. Returns nullopt if RegexNode cannot represent it: for
/// lookbehind, backreferences, lazy repeats, and edge cases where Oniguruma has special rules.
std::optional<RegexNode> parse_regex(std::string_view source);

}  // namespace tokenmill
