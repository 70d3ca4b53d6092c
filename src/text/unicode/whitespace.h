#pragma once

#include <string_view>

#include "text/unicode/unicode_tables.h"
#include "text/utf8.h"

namespace tokenmill {

inline bool is_whitespace(char32_t code_point) {
  return unicode::is_in<unicode::kWhitespace>(code_point);
}

/// Returns the end of the whitespace run that starts at `offset`.
inline std::size_t skip_whitespace(std::string_view text, std::size_t offset) {
  while (offset < text.size() && is_whitespace(utf8::decode_at(text, offset)))
    offset += utf8::get_char_size(text[offset]);
  return offset;
}

/// Returns the start of the whitespace run that ends at `offset`, but at least `min_offset`.
inline std::size_t skip_whitespace_backward(std::string_view text, std::size_t offset,
                                            std::size_t min_offset = 0) {
  while (offset > min_offset && is_whitespace(utf8::decode_before(text, offset)))
    offset = utf8::floor_char_boundary(text, offset - 1);
  return offset;
}

}  // namespace tokenmill
