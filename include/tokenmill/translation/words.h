#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tokenmill::translation {

using Words = std::vector<std::string_view>;

/// Appends the words of `text`, which is valid UTF-8. Splits at whitespace like Python's
/// `str.split`.
void split_words(std::string_view text, Words& out);

/// Like `split_words`, but splits each run of whitespace between two words only at its first
/// U+0020, and not at all if it has none. The other whitespace stays in the words, so `join_words`
/// restores the trimmed `text`. No word is empty, and a run that contains LF counts as one space.
void split_at_spaces(std::string_view text, Words& out);

/// Appends `words` to `out`, separated by spaces.
void join_words(std::span<const std::string_view> words, std::string& out);

}  // namespace tokenmill::translation
