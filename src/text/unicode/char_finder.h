#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "simd/kernels.h"
#include "text/unicode/char_set.h"
#include "text/utf8.h"

namespace tokenmill {

/// Finds the characters of a set in text. Uses SIMD to skip text in writing systems that have no
/// character in the set.
class CharFinder {
 public:
  explicit CharFinder(const CharSet& chars) : chars_(chars) {
    for (const CharRange range : chars.get_ranges()) {
      for (char32_t code_point = range.first; code_point <= range.last;) {
        const std::string bytes = utf8::encode(code_point);
        prefix_filter_.add(bytes);
        is_lead_byte_[utf8::get_byte(bytes, 0)] = true;
        // Advances to the next character whose first two bytes differ.
        code_point =
            (code_point | ((1U << (6 * (std::max<std::size_t>(bytes.size(), 2) - 2))) - 1)) + 1;
      }
    }
  }

  [[nodiscard]] bool contains(char32_t code_point) const { return chars_.contains(code_point); }

  /// Returns the offset of the first character of the set at or after `offset`, or `text.size()`.
  [[nodiscard]] std::size_t find(std::string_view text, std::size_t offset) const {
    while (offset < text.size()) {
      const std::size_t begin = offset;
      const char32_t code_point = utf8::decode_next(text, offset);
      if (chars_.contains(code_point)) return begin;
      // Calls the SIMD filter only after two consecutive characters whose lead bytes start no
      // character of the set. The call is not worth its cost for a single space between words.
      if (!is_lead_byte_[utf8::get_byte(text, begin)] && offset < text.size() &&
          !is_lead_byte_[utf8::get_byte(text, offset)])
        offset = utf8::ceil_char_boundary(text, prefix_filter_.find(text, offset));
    }
    return text.size();
  }

 private:
  CharBitmap chars_;
  simd::PrefixFilter prefix_filter_;
  std::array<bool, 256> is_lead_byte_{};
};

}  // namespace tokenmill
