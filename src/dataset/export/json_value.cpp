#include "dataset/export/json_value.h"

#include <ankerl/unordered_dense.h>

#include <algorithm>

#include "json/json_scan.h"
#include "text/numbers.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json.h"

namespace tokenmill::exporters {
namespace {

void deduplicate_keys(std::vector<JsonValue>& members) {
  constexpr std::size_t kMaxLinearSearchSize = 16;
  const auto is_repeated = [&](const JsonValue& member) {
    return std::ranges::count(members, member.key, &JsonValue::key) > 1;
  };
  if (members.size() <= kMaxLinearSearchSize && std::ranges::none_of(members, is_repeated)) return;
  ankerl::unordered_dense::map<std::string, std::size_t> index_by_key;
  std::vector<JsonValue> merged;
  for (JsonValue& member : members) {
    const auto [entry, is_new] = index_by_key.try_emplace(member.key, merged.size());
    if (is_new) merged.emplace_back();
    merged[entry->second] = std::move(member);
  }
  members = std::move(merged);
}

class JsonValueParser {
 public:
  explicit JsonValueParser(std::string_view text) : remaining_(text) {}

  JsonValue parse_document(std::size_t max_depth) {
    JsonValue value = parse_value(max_depth);
    skip_whitespace();
    throw_unless_valid(remaining_.empty());
    return value;
  }

 private:
  using Kind = JsonValue::Kind;

  static void throw_unless_valid(bool is_valid) {
    if (!is_valid) throw DataError("a stored JSON value is malformed, or is nested too deeply");
  }

  void skip_whitespace() {
    remaining_.remove_prefix(
        std::min(remaining_.find_first_not_of(json_scan::kWhitespace), remaining_.size()));
  }

  // Skips whitespace, and then `punctuation` if that character is next. Returns true if
  // `punctuation` was consumed.
  bool try_consume(char punctuation) {
    skip_whitespace();
    if (!remaining_.starts_with(punctuation)) return false;
    remaining_.remove_prefix(1);
    return true;
  }

  // Consumes a string with its quotes, a number or a literal.
  std::string_view consume_token() {
    skip_whitespace();
    throw_unless_valid(!remaining_.empty());
    const std::string_view token = remaining_.substr(0, json_scan::find_value_end(remaining_, 0));
    remaining_.remove_prefix(token.size());
    return token;
  }

  static std::string parse_string(std::string_view token) {
    throw_unless_valid(token.size() >= 2 && token.starts_with('"') && token.ends_with('"'));
    if (!token.contains('\\')) return std::string(token.substr(1, token.size() - 2));
    return std::string(JsonDocument(token, "a stored JSON value").get_root().string());
  }

  static JsonValue parse_scalar(std::string_view token) {
    if (token.starts_with('"')) return {.kind = Kind::kString, .text = parse_string(token)};
    if (token == "null") return {};
    if (token == "true") return {.kind = Kind::kBoolean, .integer = 1};
    if (token == "false") return {.kind = Kind::kBoolean};
    if (token.find_first_not_of("-0123456789") == std::string_view::npos) {
      const auto integer = parse_number<std::int64_t>(token);
      return {.kind = integer ? Kind::kInteger : Kind::kBigInteger, .integer = integer.value_or(0)};
    }
    if (const auto real = parse_number<double>(token)) return {.kind = Kind::kFloat, .real = *real};
    // A number that is out of the range of a double rounds to zero or to infinity.
    const auto wide = parse_number<long double>(token);
    throw_unless_valid(wide.has_value());
    return {.kind = Kind::kFloat, .real = static_cast<double>(wide.value_or(0))};
  }

  // Parses the rest of a list or an object, whose opening bracket has been consumed.
  JsonValue parse_container(Kind kind, char closing_bracket, std::size_t max_depth) {
    throw_unless_valid(max_depth > 0);
    JsonValue container{.kind = kind};
    while (!try_consume(closing_bracket)) {
      throw_unless_valid(container.children.empty() || try_consume(','));
      std::string key;
      if (kind == Kind::kObject) {
        key = parse_string(consume_token());
        throw_unless_valid(try_consume(':'));
      }
      container.children.emplace_back(parse_value(max_depth - 1)).key = std::move(key);
    }
    if (kind == Kind::kObject) deduplicate_keys(container.children);
    return container;
  }

  JsonValue parse_value(std::size_t max_depth) {
    if (try_consume('[')) return parse_container(Kind::kList, ']', max_depth);
    if (try_consume('{')) return parse_container(Kind::kObject, '}', max_depth);
    return parse_scalar(consume_token());
  }

  std::string_view remaining_;
};

}  // namespace

JsonValue parse_json_value(std::string_view text, std::size_t max_depth) {
  return JsonValueParser(text).parse_document(max_depth);
}

}  // namespace tokenmill::exporters
