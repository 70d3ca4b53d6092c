#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tokenmill {

inline std::string_view trim_blanks(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
  return text;
}

/// Removes the quotes and surrounding blanks from a number that is written as a JSON string.
inline std::string_view unquote_number(std::string_view json) {
  if (json.size() >= 2 && json.front() == '"' && json.back() == '"')
    json = json.substr(1, json.size() - 2);
  return trim_blanks(json);
}

/// Swaps commas and points, so that a decimal comma parses and a point used as a thousands
/// separator does not. The result is stored in `scratch`.
inline std::string_view swap_decimal_separators(std::string_view text, std::string& scratch) {
  scratch = text;
  for (char& character : scratch) {
    if (character == ',' || character == '.') character = character == ',' ? '.' : ',';
  }
  return scratch;
}

/// Returns a hint for an error message if `text` fails to parse as a number because of its
/// decimal separator, and an empty string otherwise.
inline std::string_view get_decimal_separator_hint(std::string_view text, bool has_decimal_commas) {
  if (text.find_first_not_of("+-0123456789.,eE ") != std::string_view::npos ||
      text.find(has_decimal_commas ? '.' : ',') == std::string_view::npos)
    return "";
  return has_decimal_commas
             ? "the file has decimal commas; remove thousands separators, or set `decimal=point`"
             : "set `decimal=comma` if the file has decimal commas, or remove thousands separators";
}

/// Parses all of `text` as a T. Returns nullopt if it is not a number or is out of range. An
/// integer may be written as `3.0`. A bool is true, false, 1 or 0, in any letter case. If T is
/// `float`, a value that underflows `float` but not `double` gives 0.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if constexpr (std::is_same_v<T, bool>) {
    const auto equals_ignoring_case = [&](std::string_view word) {
      return std::ranges::equal(text, word, {}, [](unsigned char c) { return std::tolower(c); });
    };
    if (equals_ignoring_case("true") || equals_ignoring_case("1")) return true;
    return equals_ignoring_case("false") || equals_ignoring_case("0") ? std::optional(false)
                                                                      : std::nullopt;
  } else {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    T number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error == std::errc() && end == text.end()) return number;
    if constexpr (std::is_same_v<T, float>) {
      // `from_chars` rejects both underflow and overflow. Here underflow gives 0, and only overflow
      // is an error.
      const auto wide = parse_number<double>(text);
      if (wide && std::abs(*wide) < 1) return static_cast<T>(*wide);
    } else if constexpr (std::is_integral_v<T>) {
      constexpr double kMaxExactInteger = 0x1p53;
      const auto real = parse_number<double>(text);
      if (real && std::abs(*real) < kMaxExactInteger && *real == std::trunc(*real) &&
          std::in_range<T>(static_cast<std::int64_t>(*real)))
        return static_cast<T>(*real);
    }
    return std::nullopt;
  }
}

}  // namespace tokenmill
