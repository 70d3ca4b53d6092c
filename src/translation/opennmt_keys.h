#pragma once

#include <fmt/format.h>

#include <map>
#include <set>

#include "json/options.h"
#include "text/numbers.h"

/// Reads the keys of an OpenNMT config into structs of options.
namespace tokenmill::translation::opennmt {

/// Reads `value` into `member`, and coerces a string to a number or Boolean if `member` is one.
/// This matches OpenNMT, which parses YAML 1.1 and then coerces strings. `names` are the value
/// names of an enum.
template <class T>
void read_with_coercion(Json value, T& member, const auto&... names) {
  if constexpr (std::is_arithmetic_v<T> || requires {
                  requires std::is_arithmetic_v<std::remove_cvref_t<decltype(*member)>>;
                }) {
    if (value.is_string()) {
      std::string text(value.string());
      std::erase(text, '_');
      if (const auto boolean = parse_number<bool>(text); boolean && text.size() > 1)
        text = to_json(*boolean);
      if (text == "yes" || text == "no") text = to_json(text == "yes");
      if (text == "true" || text == "false" || parse_number<double>(text))
        return JsonDocument(text, value.get_location()).get_root().read(member);
    }
  }
  value.read(member, names...);
}

/// The keys of a config mapping. Tracks which were consumed, so that the rest can be reported.
class ConfigKeys {
 public:
  // Adds the members of `json` as if they were at the top level.
  void add(Json json) {
    json.for_each_member([&](std::string_view key, Json value) { add(key, value); });
  }
  // Ignores a null value, and an empty string unless `key` names a token, a prefix or a suffix.
  // Throws DataError if `key` already has another value, except that the first `seed` is kept.
  void add(std::string_view key, Json value) {
    // "fix" matches the keys that end with "prefix" or "suffix".
    const bool may_be_empty = key.ends_with("_token") || key.ends_with("fix");
    if (value.is_null() || (value.is_string() && value.string().empty() && !may_be_empty)) return;
    const auto [entry, is_new] = values_.emplace(key, value);
    if (!is_new && key != "seed" && entry->second.dump() != value.dump())
      value.fail(
          fmt::format("{} conflicts with its value at {}; a recipe has only one such option, so "
                      "make the two values equal",
                      key, entry->second.get_location()));
  }
  [[nodiscard]] bool has(std::string_view key) const { return values_.contains(key); }
  std::optional<Json> consume(std::string_view key) {
    const auto entry = values_.find(key);
    if (entry == values_.end()) return std::nullopt;
    consumed_keys_.insert(entry->first);
    return entry->second;
  }
  void consume_options(auto& options) {
    declare(options,
            [&](std::string_view key, auto& member, std::string_view, const auto&... names) {
              // OpenNMT's `seed` may be negative, and its `profile` turns on a profiler.
              if (key == "seed" || key == "profile") return;
              if (const auto value = consume(key)) read_with_coercion(*value, member, names...);
            });
  }
  [[nodiscard]] std::vector<std::string_view> get_unused_keys() const {
    std::vector<std::string_view> keys;
    for (const auto& [key, value] : values_) {
      if (!consumed_keys_.contains(key)) keys.push_back(key);
    }
    return keys;
  }

 private:
  std::map<std::string_view, Json> values_;
  std::set<std::string_view> consumed_keys_;
};

}  // namespace tokenmill::translation::opennmt
