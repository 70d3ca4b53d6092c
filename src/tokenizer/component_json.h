#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "text/regex/pattern.h"
#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

/// A component `type` of `tokenizer.json`, and the function that builds it.
template <class Kind, class... Context>
struct ComponentFactory {
  std::string_view type;
  std::shared_ptr<const Kind> (*make)(Json, Context&...);
  /// Older files omit "type". The first factory whose `identifying_key` is present is then used.
  /// Empty if no key identifies the type.
  std::string_view identifying_key;
};

template <class Kind, std::size_t N, class... Context>
std::shared_ptr<const Kind> make_component(
    Json json, const std::array<ComponentFactory<Kind, Context...>, N>& factories,
    Context&... context) {
  for (const auto& factory : factories) {
    if (!factory.identifying_key.empty() && !json.find("type") &&
        json.find(factory.identifying_key))
      return factory.make(json, context...);
  }
  std::array<std::string_view, N> types;
  for (std::size_t index = 0; index < N; ++index) types[index] = factories[index].type;
  return factories[json["type"].choice(types)].make(json, context...);
}

template <class Kind>
std::vector<std::shared_ptr<const Kind>> make_components(Json list) {
  std::vector<std::shared_ptr<const Kind>> components;
  list.for_each_item([&](Json item) { components.push_back(Kind::from_json(item)); });
  return components;
}

/// Writes `{"type": type, key: value, ...}`.
template <class... KeysAndValues>
void write_component(JsonWriter& out, std::string_view type, const KeysAndValues&... members) {
  out.object([&] {
    out.member("type", type);
    [[maybe_unused]] bool is_key = true;
    [[maybe_unused]] const auto write = [&]<class T>(const T& item) {
      if constexpr (std::is_convertible_v<T, std::string_view>) {
        if (is_key) return static_cast<void>(out.key(item));
      }
      out.value(item);
    };
    ((write(members), is_key = !is_key), ...);
  });
}

/// Returns the string in `json`. Throws DataError unless it has exactly one character.
std::string read_single_char(Json json);

/// `{"String": text}` or `{"Regex": source}`.
struct PatternSource {
  explicit PatternSource(Json json);
  void write_json(JsonWriter& out) const;

  bool is_regex;
  std::string text;
  Pattern pattern;
};

}  // namespace tokenmill
