#pragma once

#include <span>

#include "text/unicode/char_set.h"

/// Sets of code points, each in the Unicode version that `tokenizers` uses for it.
namespace tokenmill::unicode {

using Table = std::span<const CharRange>;

/// Characters that a normal form rewrites even when they stand alone (Unicode 9).
extern const Table kChangedByNfc, kChangedByNfd, kChangedByNfkc, kChangedByNfkd;
/// Characters with a combining class other than 0.
extern const Table kCombining;
/// Characters that can compose with a preceding character.
extern const Table kComposing;

/// Rust's `\s` and `\w`, which differ slightly from Oniguruma's.
extern const Table kWhitespace, kWord;

/// The sets of the Lowercase normalizer and the Digits pre-tokenizer (both Unicode 17), and the
/// marks that the StripAccents normalizer removes (Unicode 9).
extern const Table kChangedByLowercase, kNumeric, kMark;
/// The character classes of the BERT components (Unicode 8). kPunctuation includes all ASCII
/// symbols.
extern const Table kPunctuation, kRemovedByBert, kChineseForBert, kAccentForBert;
/// The characters that the Nmt normalizer removes, and those that it replaces with a space.
extern const Table kRemovedByNmt, kSpaceForNmt;

/// The characters from `first` up to the next run's `first` share a Unicode script. The value 0 of
/// `script` is a wildcard that matches any script.
struct ScriptRun {
  char32_t first;
  std::uint32_t script;
};
extern const std::span<const ScriptRun> kScripts;

/// Returns true if `code_point` is in `table`. Uses a bitmap that is built on first use.
template <const Table& table>
bool is_in(char32_t code_point) {
  // NOLINTNEXTLINE(readability-redundant-parentheses): clang adds them to a reference argument.
  static const CharBitmap bitmap{CharSet(table)};
  return bitmap.contains(code_point);
}

}  // namespace tokenmill::unicode
