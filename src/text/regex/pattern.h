#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/regex/regex.h"
#include "text/regex/regex_node.h"
#include "text/unicode/char_set.h"
#include "tokenmill/text/normalized_string.h"

namespace tokenmill {

/// A search pattern: a literal string, a regex, or a set of characters.
class Pattern {
 public:
  static Pattern from_literal(std::string_view text);
  static Pattern from_regex(std::string_view source);
  /// Each character in `chars` is a separate match.
  static Pattern from_char_set(const CharSet& chars);

  /// Appends the non-overlapping matches in `text` to `matches`.
  void find_all(std::string_view text, std::vector<IndexRange>& matches) const;

  [[nodiscard]] bool is_literal(std::string_view text) const {
    const auto* literal = std::get_if<std::string>(&matcher_);
    return literal != nullptr && *literal == text;
  }

  /// Returns the pattern's syntax tree, from which a Scanner is compiled, or nullopt if RegexNode
  /// cannot represent the pattern.
  [[nodiscard]] const std::optional<RegexNode>& get_ast() const { return ast_; }

 private:
  using Matcher = std::variant<std::string, Regex, CharBitmap>;
  Pattern(Matcher matcher, std::optional<RegexNode> ast)
      : matcher_(std::move(matcher)), ast_(std::move(ast)) {}

  Matcher matcher_;
  std::optional<RegexNode> ast_;
};

void replace_matches(NormalizedString& text, const Pattern& pattern, std::string_view replacement);

}  // namespace tokenmill
