#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tokenmill/base/buffer.h"

namespace tokenmill {

/// A view of text in its owner's encoding. Python strings are not stored as UTF-8, and passing them
/// unconverted lets the worker threads do the conversion.
struct TextView {
  enum class Form : std::uint8_t { kUtf8, kLatin1, kUtf16, kUtf32 };

  TextView() = default;
  TextView(const void* data, std::size_t unit_count, Form form)
      : data(data), unit_count(unit_count), form(form) {}
  TextView(std::string_view utf8) : data(utf8.data()), unit_count(utf8.size()) {}
  TextView(const std::string& utf8) : TextView(std::string_view(utf8)) {}
  TextView(const char* utf8) : TextView(std::string_view(utf8)) {}

  /// Returns the text as valid UTF-8, stored in `scratch` if it had to be converted. Throws
  /// DataError if the text is not valid Unicode.
  [[nodiscard]] std::string_view to_utf8(Buffer<char>& scratch) const;

  const void* data = nullptr;
  /// The length in code units of `form`.
  std::size_t unit_count = 0;
  Form form = Form::kUtf8;
};

/// The length and character width needed to store UTF-8 text in fixed-width units, as Python does.
struct Utf8Metrics {
  /// Returns nullopt if `text` is not valid UTF-8.
  static std::optional<Utf8Metrics> from_text(std::string_view text);
  /// Decodes the UTF-8 `text` that these metrics describe, and writes one unit per character to
  /// `out`. A unit is one byte if `max_code_point` is at most 0xFF, two bytes if `max_code_point`
  /// is 0xFFFF, and four bytes otherwise.
  void decode(std::string_view text, void* out) const;

  std::size_t char_count;
  /// The smallest of 0x7F, 0xFF, 0xFFFF and 0x10FFFF that no character exceeds.
  char32_t max_code_point;
};

}  // namespace tokenmill
