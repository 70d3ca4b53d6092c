#pragma once

#include <string_view>

#include "text/unicode/char_finder.h"
#include "tokenmill/text/normalized_string.h"

namespace tokenmill {

/// Replaces each character that `finder` finds with the output of `write(code_point, bytes, out)`.
/// `write` writes at most 8 bytes and returns the end of its output.
template <class Write>
void map_chars(NormalizedString& target, const CharFinder& finder, const Write& write) {
  const std::string_view text = target.get_text();
  Rewrite rewrite(target);
  for (std::size_t offset = 0; (offset = finder.find(text, offset)) < text.size();) {
    const std::size_t begin = offset;
    const char32_t code_point = utf8::decode_next(text, offset);
    rewrite.replace_with({begin, offset}, begin, /*max_size=*/8, [&](char* out) {
      return write(code_point, IndexRange{begin, offset}.slice(text), out);
    });
  }
  rewrite.commit();
}

inline void remove_chars(NormalizedString& target, const CharFinder& finder) {
  map_chars(target, finder, [](char32_t, std::string_view, char* out) { return out; });
}

/// Lowercases each character independently, so a final sigma gets no special treatment.
void lowercase(NormalizedString& target);

}  // namespace tokenmill
