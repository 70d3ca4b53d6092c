#include "text/utf8.h"

#include <simdutf.h>
#include <utf8proc.h>

#include <array>

namespace tokenmill::utf8 {
namespace {

// Returns the size of the longest prefix of `bytes` that could begin a character, and at least 1.
std::size_t get_invalid_sequence_size(std::string_view bytes) {
  std::size_t size = 1;
  // After the second byte, any continuation byte is valid, so a prefix is tested by padding it.
  for (; size < bytes.size() && size + 1 < get_char_size(bytes[0]); ++size) {
    std::string completed(bytes.substr(0, size + 1));
    completed.resize(get_char_size(bytes[0]), '\x80');
    if (find_invalid(completed)) break;
  }
  return size;
}

}  // namespace

std::string encode(char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

std::u32string decode(std::string_view text) {
  std::u32string chars;
  for (std::size_t offset = 0; offset < text.size();) chars += decode_next(text, offset);
  return chars;
}

std::size_t count_chars(std::string_view text) {
  return simdutf::count_utf8(text.data(), text.size());
}

std::optional<std::size_t> find_invalid(std::string_view bytes) {
  const auto result = simdutf::validate_utf8_with_errors(bytes.data(), bytes.size());
  return result.error == simdutf::SUCCESS ? std::nullopt : std::optional(result.count);
}

std::string replace_invalid(std::string_view bytes) {
  std::string text;
  while (const auto offset = find_invalid(bytes)) {
    text.append(bytes.substr(0, *offset)).append("\uFFFD");
    bytes.remove_prefix(*offset + get_invalid_sequence_size(bytes.substr(*offset)));
  }
  return text.append(bytes);
}

}  // namespace tokenmill::utf8
