#include "text/regex/scanner/safe_split_table.h"

#include "text/utf8.h"

namespace tokenmill {

SafeSplitTable::SafeSplitTable() {
  // No split after an ASCII character is reported as safe. The low byte of `boundary_bytes` is the
  // byte before the split, which is a continuation byte for any non-ASCII character.
  for (std::size_t boundary_bytes = 0; boundary_bytes <= UINT16_MAX; ++boundary_bytes) {
    if (!utf8::is_continuation_byte(static_cast<char>(boundary_bytes)))
      set_bit(spanned_bytes_, boundary_bytes);
  }
}

void SafeSplitTable::add_token(std::string_view token) {
  for (std::size_t offset = 1; offset < token.size(); ++offset) {
    if (!utf8::is_continuation_byte(token[offset - 1]) || utf8::get_byte(token, offset) < 0xC0)
      continue;
    const std::size_t previous_offset = utf8::floor_char_boundary(token, offset - 1);
    const bool has_both_chars =
        utf8::get_char_size(token[previous_offset]) == offset - previous_offset &&
        !utf8::is_continuation_byte(token[previous_offset]) &&
        utf8::get_char_size(token[offset]) <= token.size() - offset;
    if (has_both_chars) {
      add_pair(utf8::decode_at(token, previous_offset), utf8::decode_at(token, offset));
    } else {
      set_bit(spanned_bytes_, load<std::uint16_t>(&token[offset - 1]));
    }
  }
}

}  // namespace tokenmill
