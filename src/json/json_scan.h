#pragma once

#include <string>
#include <string_view>
#include <utility>

/// Finds where JSON values end, without validating their content.
namespace tokenmill::json_scan {

inline constexpr std::size_t kUnterminated = std::string_view::npos;
inline constexpr std::string_view kWhitespace = " \t\r\n";

/// Returns the offset past the string whose opening quote is at `offset`, or kUnterminated.
inline std::size_t find_string_end(std::string_view text, std::size_t offset) {
  while ((offset = text.find('"', offset + 1)) != kUnterminated) {
    const std::size_t backslash_count = offset - 1 - text.find_last_not_of('\\', offset - 1);
    if (backslash_count % 2 == 0) return offset + 1;
  }
  return kUnterminated;
}

/// Returns the offset past the value that starts at `offset`, or kUnterminated.
inline std::size_t find_value_end(std::string_view text, std::size_t offset) {
  if (text[offset] == '"') return find_string_end(text, offset);
  if (text[offset] != '{' && text[offset] != '[')
    return text.find_first_of(",]} \t\r\n", offset + 1);
  for (std::size_t depth = 0; offset < text.size();) {
    const char byte = text[offset];
    offset = byte == '"' ? find_string_end(text, offset) : offset + 1;
    if (byte == '{' || byte == '[') ++depth;
    if ((byte == '}' || byte == ']') && --depth == 0) return offset;
  }
  return kUnterminated;
}

/// Returns the JSON text of the value of member number `index` in `object`. `object` must be a
/// valid JSON object that has that member.
inline std::string_view get_member_value(std::string_view object, std::size_t index) {
  for (std::size_t offset = 0;; --index) {
    const std::size_t key_end = find_string_end(object, object.find('"', offset));
    const std::size_t begin = object.find_first_not_of(": \t\r\n", key_end);
    offset = find_value_end(object, begin);
    if (index == 0) return object.substr(begin, offset - begin);
  }
}

/// The replacements for NaN, Infinity and -Infinity.
struct NonFiniteReplacements {
  std::string_view nan;
  std::string_view infinity;
  std::string_view minus_infinity;
};

/// Replaces NaN, Infinity and -Infinity outside strings. Python's json module writes these
/// literals, which are not valid JSON.
inline std::string replace_non_finite(std::string_view text,
                                      const NonFiniteReplacements& replacements) {
  using Substitution = std::pair<std::string_view, std::string_view>;
  std::string result;
  std::size_t copied_offset = 0;
  for (std::size_t offset = 0; offset < text.size();
       offset = text[offset] == '"' ? find_string_end(text, offset) : offset + 1) {
    for (const auto& [literal, replacement] :
         {Substitution{"NaN", replacements.nan}, Substitution{"Infinity", replacements.infinity},
          Substitution{"-Infinity", replacements.minus_infinity}}) {
      if (offset < copied_offset || !text.substr(offset).starts_with(literal)) continue;
      result.append(text.substr(copied_offset, offset - copied_offset)).append(replacement);
      copied_offset = offset + literal.size();
    }
  }
  return result.append(text.substr(copied_offset));
}

}  // namespace tokenmill::json_scan
