#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tokenizer/aligned_tokens.h"
#include "tokenizer/plan/plan.h"

namespace tokenmill {

/// For each id, the minimum number of bytes of the scanner's input that the token represents, or 0
/// if that is unknown. If the sizes of a piece's tokens sum to the piece's size, they are exact.
struct TokenSizes {
  explicit TokenSizes(const Plan& plan);

  std::vector<std::uint8_t> sizes;
  /// Whether the pre-tokenizer steps that run after the scanner prepend a space marker, such as
  /// U+2581, to each piece. The marker counts as one byte.
  bool prepends_marker = false;
};

/// Appends the tokens of `text` with their offsets, computed from the plan's ids and `TokenSizes`.
/// Returns false, with `out` unspecified, for the rare text that needs the definition's reference
/// implementation.
bool align_with_plan(const Plan& plan, std::string_view text, bool parse_special_tokens,
                     AlignedTokens& out);

}  // namespace tokenmill
