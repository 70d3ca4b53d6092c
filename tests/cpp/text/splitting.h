#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "text/regex/scanner/scanner.h"

/// Splits text with the scanner and with Oniguruma, whose results must be equal.
namespace tokenmill::testing {

using Rules = std::vector<SplitRule>;
using Texts = std::vector<std::string>;

inline std::optional<Scanner> compile_scanner(const Rules& rules) {
  std::vector<Scanner::Rule> parsed;
  for (const auto& [pattern, splitting] : rules) {
    if (!pattern.get_ast()) return std::nullopt;
    parsed.push_back({*pattern.get_ast(), splitting});
  }
  return Scanner::compile(parsed);
}

inline Texts split_with_scanner(const Scanner& scanner, const std::string& text) {
  const std::string padded = text + Scanner::kSeparator + std::string(simd::kPadding, 0);
  Pieces pieces;
  scanner.scan({padded.data(), text.size() + 1}, nullptr, pieces);
  Texts texts;
  // The last piece is the separator.
  for (std::size_t index = 0; index + 1 < pieces.size(); ++index) {
    texts.emplace_back(
        IndexRange{pieces.get_begins()[index], pieces.get_ends()[index]}.slice(text));
  }
  return texts;
}

inline Texts split_with_oniguruma(const Rules& rules, const std::string& text) {
  Texts pieces{text};
  for (const SplitRule& rule : rules) {
    for (const std::string& piece : std::exchange(pieces, {})) {
      for (const IndexRange span : rule.split(piece)) pieces.emplace_back(span.slice(piece));
    }
  }
  return pieces;
}

}  // namespace tokenmill::testing
