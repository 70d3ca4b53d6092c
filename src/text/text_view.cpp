#include "tokenmill/text/text_view.h"

#include <fmt/format.h>
#include <simdutf.h>

#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

std::string_view TextView::to_utf8(Buffer<char>& scratch) const {
  if (form == Form::kUtf8) {
    const std::string_view text(static_cast<const char*>(data), unit_count);
    if (const auto offset = utf8::find_invalid(text)) {
      throw DataError(fmt::format("invalid UTF-8 at byte {}", *offset));
    }
    return text;
  }
  scratch.clear();
  char* out = scratch.prepare_append(4 * unit_count);
  simdutf::result result;
  if (form == Form::kLatin1) {
    result.count = simdutf::convert_latin1_to_utf8(static_cast<const char*>(data), unit_count, out);
  } else if (form == Form::kUtf16) {
    result = simdutf::convert_utf16_to_utf8_with_errors(static_cast<const char16_t*>(data),
                                                        unit_count, out);
  } else {
    result = simdutf::convert_utf32_to_utf8_with_errors(static_cast<const char32_t*>(data),
                                                        unit_count, out);
  }
  if (result.error != simdutf::SUCCESS) {
    throw DataError(fmt::format("character {} is a lone surrogate, not text", result.count));
  }
  return {out, result.count};
}

std::optional<Utf8Metrics> Utf8Metrics::from_text(std::string_view text) {
  if (simdutf::validate_ascii(text.data(), text.size())) return Utf8Metrics{text.size(), 0x7F};
  if (!simdutf::validate_utf8(text.data(), text.size())) return std::nullopt;
  std::uint8_t max_byte = 0;
  for (const std::uint8_t byte : utf8::as_bytes(text)) max_byte = std::max(max_byte, byte);
  // Lead bytes from 0xC4 start characters above 0xFF, and those from 0xF0 characters above 0xFFFF.
  const char32_t wide_max_code_point = max_byte < 0xF0 ? 0xFFFF : utf8::kMaxCodePoint;
  return Utf8Metrics{utf8::count_chars(text), max_byte < 0xC4 ? 0xFF : wide_max_code_point};
}

void Utf8Metrics::decode(std::string_view text, void* out) const {
  const auto* bytes = text.data();
  if (max_code_point == 0x7F) {
    text.copy(static_cast<char*>(out), char_count);
  } else if (max_code_point == 0xFF) {
    std::ignore =
        simdutf::convert_valid_utf8_to_latin1(bytes, text.size(), static_cast<char*>(out));
  } else if (max_code_point == 0xFFFF) {
    std::ignore =
        simdutf::convert_valid_utf8_to_utf16(bytes, text.size(), static_cast<char16_t*>(out));
  } else {
    std::ignore =
        simdutf::convert_valid_utf8_to_utf32(bytes, text.size(), static_cast<char32_t*>(out));
  }
}

}  // namespace tokenmill
