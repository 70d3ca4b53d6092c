#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "text/unicode/char_set.h"
#include "tokenmill/text/index_range.h"

struct re_pattern_buffer;  // NOLINT(readability-identifier-naming)

namespace tokenmill {

/// A pattern compiled by Oniguruma, the engine and dialect of `tokenizer.json`. Thread-safe.
class Regex {
 public:
  /// Throws DataError if `source` is malformed.
  explicit Regex(std::string_view source);

  /// Appends the non-overlapping matches in `text` to `matches`.
  void find_all(std::string_view text, std::vector<IndexRange>& matches) const;

  /// Returns the characters that Oniguruma matches with `\p{name}`, or nullopt if `name` is
  /// unknown.
  static std::optional<CharSet> find_property(std::string_view name);

  /// Returns the characters that match the first character of `literal` when case is ignored.
  /// Returns nullopt if case folding changes the number of characters, as between "ss" and "ß".
  static std::optional<CharSet> find_case_variants(std::string_view literal);

 private:
  std::shared_ptr<re_pattern_buffer> compiled_;
};

}  // namespace tokenmill
