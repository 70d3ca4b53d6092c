#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>

namespace tokenmill {

/// Writes JSON in call order, so the same calls always produce the same bytes.
class JsonWriter {
 public:
  explicit JsonWriter(bool pretty = false) : pretty_(pretty) {}

  template <class Body>
  void object(const Body& write_members) {
    open('{');
    write_members();
    close('}');
  }
  template <class Body>
  void array(const Body& write_items) {
    open('[');
    write_items();
    close(']');
  }

  /// Writes a member's key. The next value written is that member's value.
  JsonWriter& key(std::string_view name);
  /// Writes a value that is already serialized as JSON.
  void raw(std::string_view json);

  /// Writes a string, a number, a bool, a type with `write_json`, or an optional, map or range of
  /// them.
  template <class T>
  void value(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      raw(value ? "true" : "false");
    } else if constexpr (std::is_integral_v<T>) {
      raw(std::to_string(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      number(value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      string(value);
    } else if constexpr (requires { value.write_json(*this); }) {
      value.write_json(*this);
    } else if constexpr (requires { typename T::mapped_type; }) {
      object([&] {
        for (const auto& [name, item] : value) member(name, item);
      });
    } else if constexpr (std::ranges::range<T>) {
      array([&] {
        for (const auto& item : value) this->value(item);
      });
    } else if (value) {
      this->value(*value);
    } else {
      raw("null");
    }
  }
  /// Writes `number`, using NaN, Infinity or -Infinity if it is not finite, as Python does. In
  /// contrast, the method `value` writes null for such a number.
  template <class T>
  void any_number(T number) {
    if (std::isfinite(number)) return value(number);
    const char* infinity = number > 0 ? "Infinity" : "-Infinity";
    raw(std::isnan(number) ? "NaN" : infinity);
  }
  template <class T>
  void member(std::string_view name, const T& value) {
    key(name).value(value);
  }

  /// Moves the JSON text out of this writer.
  [[nodiscard]] std::string take() { return std::move(text_); }

 private:
  void string(std::string_view text);
  void number(double value);
  void number(float value);
  void open(char bracket);
  void close(char bracket);
  void begin_value();
  void write_newline();

  std::string text_;
  bool pretty_;
  std::size_t depth_ = 0;
  // Determines the separator before the next token. kBracket is an opening bracket. The initial
  // kKey gives the first token no separator.
  enum class TokenKind : std::uint8_t { kKey, kBracket, kValue } previous_token_ = TokenKind::kKey;
};

template <class T>
std::string to_json(const T& value, bool pretty = false) {
  JsonWriter out(pretty);
  out.value(value);
  return out.take();
}

}  // namespace tokenmill
