#include "text/regex/scanner/scanner.h"

#include <vector>

#include "support.h"
#include "text/splitting.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill::testing {
namespace {

// Expects `scanner` to split `text` as Oniguruma does. If the scanner allows `text` to be cut at a
// random offset, also expects the same pieces from scanning the two parts separately.
void expect_same_pieces(const Scanner& scanner, const Rules& rules, const std::string& text,
                        Random& random) {
  const Texts expected = split_with_oniguruma(rules, text);
  ASSERT_EQ(split_with_scanner(scanner, text), expected) << text;
  const std::size_t split_offset =
      utf8::floor_char_boundary(text, random.next_below(text.size() + 1));
  if (split_offset == 0 || split_offset == text.size()) return;
  if (!scanner.can_split(utf8::decode_before(text, split_offset),
                         utf8::decode_at(text, split_offset)))
    return;
  Texts concatenated = split_with_scanner(scanner, text.substr(0, split_offset));
  for (const std::string& piece : split_with_scanner(scanner, text.substr(split_offset)))
    concatenated.push_back(piece);
  ASSERT_EQ(concatenated, expected) << text << " split at " << split_offset;
}

std::string generate_pattern(Random& random, int depth = 0) {
  std::string pattern;
  for (std::size_t atom_count = 1 + random.next_below(3); atom_count > 0; --atom_count) {
    if (depth < 2 && random.next_below(5) == 0) {
      const std::string opening = random.choose({"(?:", "(", "(?i:", "(?!", "(?="});
      // Oniguruma rejects a quantifier on a lookahead, or on a group with a lookahead as an
      // alternative, so a `.` follows each lookahead.
      const bool is_lookahead = opening == "(?!" || opening == "(?=";
      pattern += opening + generate_pattern(random, depth + 1) + (is_lookahead ? ")." : ")");
    } else {
      pattern += random.choose({"a", "s", "t", "'", " ", "\\s", "\\S", "\\d", "\\w", ".", "\\p{L}",
                                "\\p{Lu}", "\\P{N}", "[^\\s\\p{L}]", "[\\r\\n]", "[a-c1]",
                                "\\p{Han}", "[\\w&&[^a]]", "\\x{301}"});
    }
    pattern += random.choose(
        {"", "", "", "+", "+", "*", "?", "{1,3}", "{2}", "{2,}", "++", "?+", "{1,2}+"});
  }
  if (random.next_below(12) == 0) pattern += '$';
  return random.next_below(2) == 0 ? pattern : pattern + "|" + generate_pattern(random, depth);
}

TEST(Scanner, CompilesRealModelPatternsAndAgreesWithOniguruma) {
  const std::vector<std::vector<std::string>> patterns_by_model{
      {R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"},
      {R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
      {R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s)"},
      {R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
      {R"(\p{N}{1,3})", "[一-龥぀-ゟ゠-ヿ]+",
       R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
      {R"( ?[^(\s|[.,!?…。，、।۔،])]+)"}};
  for (const auto& patterns : patterns_by_model) {
    SCOPED_TRACE(patterns.back());
    Rules rules;
    for (const std::string& pattern : patterns) rules.push_back({Pattern::from_regex(pattern)});
    const auto scanner = compile_scanner(rules);
    ASSERT_TRUE(scanner);
    EXPECT_TRUE(scanner->can_split('a', ' '));
    EXPECT_FALSE(scanner->can_split('a', 'b'));
    for_each_simd_target([&] {
      Random random(1);
      for (const std::size_t run_count : {0, 1, 2, 3, 5, 8, 13, 100, 3000}) {
        for (std::size_t iteration = 0; iteration < 3000 / (run_count + 10) + 1; ++iteration) {
          expect_same_pieces(*scanner, rules, random.generate_text(run_count), random);
        }
      }
      expect_same_pieces(*scanner, rules, std::string(5000, '7') + std::string(900, ' ') + "a",
                         random);
    });
  }
}

TEST(Scanner, AgreesWithOnigurumaOnRandomSequencesOfRules) {
  Random random(2);
  std::size_t compared_count = 0;
  for (int iteration = 0; iteration < 2500 && !::testing::Test::HasFailure(); ++iteration) {
    Rules rules;
    std::string trace;
    for (std::size_t rule_count = 1 + (random.next_below(4) / 2); rule_count > 0; --rule_count) {
      const std::string pattern = generate_pattern(random);
      rules.push_back(
          {Pattern::from_regex(pattern),
           {static_cast<SplitBehavior>(random.next_below(5)), random.next_below(4) == 0}});
      trace += pattern + "  ";
    }
    SCOPED_TRACE(trace);
    const auto scanner = compile_scanner(rules);
    if (!scanner) continue;
    try {
      for (std::size_t run_count = 1; run_count < 30; ++run_count)
        expect_same_pieces(*scanner, rules, random.generate_text(run_count), random);
      ++compared_count;
    } catch (const DataError&) {
      continue;  // Oniguruma reached its backtracking limit, so there is no expected result.
    }
  }
  EXPECT_GT(compared_count, 500);
}

TEST(Scanner, ClassesAgreeWithOnigurumaOnEveryCodePoint) {
  std::string text;
  for (char32_t code_point = 0; code_point <= utf8::kMaxCodePoint; ++code_point) {
    if (code_point < 0xD800 || code_point > 0xDFFF) text += utf8::encode(code_point);
  }
  for (const char* pattern :
       {"\\w+", "[\\w]+", "\\W+", "\\s+|\\d+", "\\p{L}+|\\p{N}+|\\p{M}+", "(?i:[a-z])"}) {
    const Rules rules{{Pattern::from_regex(pattern)}};
    EXPECT_TRUE(split_with_scanner(compile_scanner(rules).value(), text) ==
                split_with_oniguruma(rules, text))
        << pattern;
  }
}

TEST(Scanner, DoesNotCompileUnsupportedPatterns) {
  for (const char* pattern :
       {"(?<=a)b", "(a)\\1", "a+?", "a*", "^a", "\\ba", "(?i:ss)", "(?i)a", "a{3000}"}) {
    EXPECT_FALSE(compile_scanner({{Pattern::from_regex(pattern)}})) << pattern;
  }
}

}  // namespace
}  // namespace tokenmill::testing
