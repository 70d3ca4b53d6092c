#include "tokenmill/json/json_writer.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <cmath>

#include "text/utf8.h"

namespace tokenmill {
namespace {

template <class Float>
std::string format_shortest_float(Float value) {
  if (!std::isfinite(value)) return "null";
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  text_ += pretty_ ? ": " : ":";
  previous_token_ = TokenKind::kKey;
  return *this;
}

void JsonWriter::raw(std::string_view json) {
  begin_value();
  text_ += json;
}

void JsonWriter::string(std::string_view text) {
  // File names need not be UTF-8, and JSON must be.
  if (utf8::find_invalid(text)) return string(utf8::replace_invalid(text));
  thread_local simdjson::builder::string_builder escaped;
  escaped.clear();
  escaped.escape_and_append_with_quotes(text);
  raw(escaped.view().value());
}

void JsonWriter::number(double value) { raw(format_shortest_float(value)); }
void JsonWriter::number(float value) { raw(format_shortest_float(value)); }

void JsonWriter::open(char bracket) {
  begin_value();
  text_ += bracket;
  ++depth_;
  previous_token_ = TokenKind::kBracket;
}

void JsonWriter::close(char bracket) {
  --depth_;
  if (previous_token_ == TokenKind::kValue) write_newline();
  text_ += bracket;
  previous_token_ = TokenKind::kValue;
}

void JsonWriter::begin_value() {
  if (previous_token_ == TokenKind::kValue) text_ += ',';
  if (previous_token_ != TokenKind::kKey) write_newline();
  previous_token_ = TokenKind::kValue;
}

void JsonWriter::write_newline() {
  if (pretty_) text_.append("\n").append(2 * depth_, ' ');
}

}  // namespace tokenmill
