#include "tokenizer/component_json.h"

#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill {
namespace {

Pattern compile_regex(Json source) {
  const std::string_view text = source.string();
  try {
    return Pattern::from_regex(text);
  } catch (const DataError& error) {
    source.fail(error.what());
  }
}

}  // namespace

void Component::write_json(JsonWriter& /*out*/) const {
  throw UsageError("a custom component cannot be saved; replace it first");
}

std::string read_single_char(Json json) {
  if (utf8::count_chars(json.string()) != 1) json.fail("expected exactly one character");
  return json.as<std::string>();
}

PatternSource::PatternSource(Json json)
    : is_regex(json.find("Regex").has_value()),
      text(json[is_regex ? "Regex" : "String"].string()),
      pattern(is_regex ? compile_regex(json["Regex"]) : Pattern::from_literal(text)) {}

void PatternSource::write_json(JsonWriter& out) const {
  out.object([&] { out.member(is_regex ? "Regex" : "String", text); });
}

}  // namespace tokenmill
