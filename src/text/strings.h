#pragma once

#include <string>
#include <string_view>

#include "text/utf8.h"

namespace tokenmill {

/// Replaces each non-overlapping occurrence of `from` with `to`, from left to right. An empty
/// `from` matches at every character boundary.
inline void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::size_t match_offset = text.find(from);
  if (match_offset == std::string::npos) return;
  std::string result;
  std::size_t copied_offset = 0;
  for (; match_offset != std::string::npos;
       match_offset = text.find(
           from, from.empty() ? utf8::ceil_char_boundary(text, match_offset + 1) : copied_offset)) {
    result.append(text, copied_offset, match_offset - copied_offset).append(to);
    copied_offset = match_offset + from.size();
  }
  text = result.append(text, copied_offset);
}

}  // namespace tokenmill
