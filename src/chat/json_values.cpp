#include "chat/json_values.h"

#include <algorithm>
#include <cctype>

#include "json/json_scan.h"
#include "text/numbers.h"
#include "text/unicode/whitespace.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill::chat {
namespace {

void write_without_nulls(Json value, JsonWriter& out) {
  if (value.is_array()) {
    out.array([&] { value.for_each_item([&](Json item) { write_without_nulls(item, out); }); });
  } else if (value.is_object()) {
    out.object([&] {
      value.for_each_member([&](std::string_view key, Json member) {
        if (!member.is_null()) write_without_nulls(member, out.key(key));
      });
    });
  } else {
    value.write(out);
  }
}

}  // namespace

std::string fold_name(std::string_view text) {
  const std::size_t begin = skip_whitespace(text, 0);
  std::string name(text.substr(begin, skip_whitespace_backward(text, text.size(), begin) - begin));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

bool is_blank(Json value) {
  if (value.is_string())
    return skip_whitespace(value.string(), 0) == value.string().size() || value.string() == "[]";
  if (value.is_array()) return std::ranges::all_of(value.items(), is_blank);
  if (!value.is_object()) return value.is_null();
  bool result = true;
  value.for_each_member(
      [&](std::string_view /*key*/, Json member) { result = result && is_blank(member); });
  return result;
}

std::optional<bool> parse_boolean(std::string_view json) {
  const std::string_view text = unquote_number(json);
  if (const auto number = parse_number<double>(text); number == 0.0 || number == 1.0)
    return number == 1.0;
  return parse_number<bool>(text);
}

Json decode_embedded_json(Json value, Conversation& owner) {
  if (!value.is_string()) return value;
  const std::string_view text = value.string();
  const std::size_t begin = text.find_first_not_of(json_scan::kWhitespace);
  if (begin == std::string_view::npos || (text[begin] != '[' && text[begin] != '{')) return value;
  try {
    return owner.parse_json(text, "the JSON in a string");
  } catch (const DataError&) {
    return value;  // It is text that starts with a bracket.
  }
}

std::vector<Json> get_items(Json value) {
  return value.is_array() ? value.items() : std::vector{value};
}

std::string dump_without_nulls(Json value) {
  JsonWriter out;
  write_without_nulls(value, out);
  return out.take();
}

std::string dump_with_spaces(Json value) {
  const std::string compact = value.dump();
  std::string result;
  for (std::size_t index = 0; index < compact.size();) {
    const char byte = compact[index];
    const std::size_t end = byte == '"' ? json_scan::find_string_end(compact, index) : index + 1;
    result.append(compact, index, end - index);
    if (byte == ',' || byte == ':') result += ' ';
    index = end;
  }
  return result;
}

}  // namespace tokenmill::chat
