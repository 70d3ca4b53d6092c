#include "fuzz/targets.h"
#include "text/splitting.h"
#include "text/utf8.h"

namespace tokenmill::fuzz {

// Input: a line with the pattern, then a text. The text's size selects one of the 5 split
// behaviors, and whether the pattern is inverted.
void fuzz_split_pattern(std::string_view input) {
  if (utf8::find_invalid(input)) return;
  const auto [pattern, rest] = split_first_line(input);
  const std::string text(rest);
  const testing::Rules rules{{Pattern::from_regex(pattern),
                              {static_cast<SplitBehavior>(text.size() % 5), text.size() % 7 == 0}}};
  const testing::Texts expected = testing::split_with_oniguruma(rules, text);
  if (const auto scanner = testing::compile_scanner(rules))
    check_invariant(testing::split_with_scanner(*scanner, text) == expected,
                    "the scanner and Oniguruma differ");
}

}  // namespace tokenmill::fuzz
