#pragma once

#include <fmt/format.h>
#include <simdjson.h>

#include <string>
#include <string_view>

#include "text/utf8.h"

namespace tokenmill {

/// Describes `value` for a message: an object, list or string by its type, and any other value by
/// its JSON text.
inline std::string describe_type(simdjson::dom::element value) {
  if (value.is_object()) return "an object";
  if (value.is_array()) return "a list";
  return value.is_string() ? "a string" : simdjson::minify(value);
}

/// Returns a user-facing explanation of why `text` failed to parse.
inline std::string describe_parse_error(simdjson::error_code error, std::string_view text) {
  if (const auto offset = utf8::find_invalid(text)) {
    return fmt::format("invalid UTF-8 at byte {}; convert the file to UTF-8", *offset + 1);
  }
  switch (error) {
    case simdjson::EMPTY:
      return "expected JSON, found nothing";
    case simdjson::DEPTH_ERROR:
      return "the JSON is nested too deeply";
    case simdjson::UNCLOSED_STRING:
      return "invalid JSON: a string is never closed";
    case simdjson::UNESCAPED_CHARS:
      return "invalid JSON: a string contains a raw control character";
    case simdjson::STRING_ERROR:
      return "invalid JSON: a string contains a bad escape or a lone surrogate";
    case simdjson::NUMBER_ERROR:
      return "invalid JSON: a number is malformed or out of range";
    case simdjson::CAPACITY:
    case simdjson::MEMALLOC:
      return "the JSON is too large";
    default:
      return "invalid JSON: a value, comma, quote or bracket is missing or misplaced";
  }
}

}  // namespace tokenmill
