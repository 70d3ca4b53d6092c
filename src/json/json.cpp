#include "tokenmill/json/json.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>

#include "base/names.h"
#include "json/json_errors.h"
#include "text/byte_order_mark.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

using simdjson::dom::element;

struct Json::Tree {
  std::string name;
  simdjson::dom::document document;
  std::vector<JsonDocument::SourceLocation> locations;

  [[nodiscard]] Json wrap(element value) const {
    Json json;
    json.tree_ = this;
    json.element_ = std::bit_cast<decltype(element_)>(value);
    return json;
  }
  static element unwrap(const Json& json) { return std::bit_cast<element>(json.element_); }

  template <class T>
  static T expect(const Json& json, std::string_view expected) {
    T value{};
    if (unwrap(json).get(value) != simdjson::SUCCESS) {
      json.fail(fmt::format("expected {}, found {}", expected, describe_type(unwrap(json))));
    }
    return value;
  }

  // Returns the path from `node` to `target`, and adds the number of values that precede `target`
  // in preorder to `visited_count`. Paths are computed only for errors, so reading has no overhead.
  [[nodiscard]] std::optional<std::string> find_path(element node, const Json& target,
                                                     std::size_t& visited_count) const {
    if (wrap(node).element_ == target.element_) return "";
    ++visited_count;
    if (simdjson::dom::object members; node.get(members) == simdjson::SUCCESS) {
      for (const auto [key, value] : members) {
        if (const auto subpath = find_path(value, target, visited_count)) {
          const std::string quoted_key = quote(key);
          // The key is shown in quotes only if `quote` did more than add the two quotes.
          return fmt::format(".{}{}", quoted_key.size() == key.size() + 2 ? key : quoted_key,
                             *subpath);
        }
      }
    } else if (simdjson::dom::array items; node.get(items) == simdjson::SUCCESS) {
      std::size_t index = 0;
      for (const element item : items) {
        if (const auto subpath = find_path(item, target, visited_count))
          return fmt::format("[{}]{}", index, *subpath);
        ++index;
      }
    }
    return std::nullopt;
  }

  // Returns "location: path" for `target`. `location_member` selects the source location of its key
  // or of its value.
  [[nodiscard]] std::string format_location(
      const Json& target, std::string JsonDocument::SourceLocation::* location_member) const {
    std::size_t visited_count = 0;
    const std::string key_path = find_path(document.root(), target, visited_count).value_or("");
    const std::string& location =
        visited_count < locations.size() ? locations[visited_count].*location_member : name;
    return key_path.empty() ? location
                            : fmt::format("{}: {}", location,
                                          key_path.substr(key_path.starts_with('.') ? 1 : 0));
  }
};

JsonDocument::JsonDocument(std::string_view text, std::string name,
                           std::vector<SourceLocation> locations) {
  constexpr std::size_t kMaxDepth = 128;
  auto tree = std::make_shared<Json::Tree>();
  tree->name = std::move(name);
  tree->locations = std::move(locations);
  text.remove_prefix(get_byte_order_mark_size(text, tree->name));
  simdjson::dom::parser parser;
  // Accepts integers beyond 64 bits, because the transformers library writes 1e30 as an integer.
  parser.number_as_string(true);
  auto error = parser.allocate(text.size(), kMaxDepth);
  if (error == simdjson::SUCCESS) error = tree->document.allocate(text.size());
  if (error == simdjson::SUCCESS) {
    // Without huge pages, page faults are half the cost of parsing a large tokenizer.json.
    prefer_huge_pages(parser.implementation->structural_indexes.get(), 2 * text.size());
    prefer_huge_pages(tree->document.tape.get(), 2 * text.size());
    prefer_huge_pages(tree->document.string_buf.get(), text.size());
    Buffer<char> padded;
    std::fill_n(padded.prepare_append(text.size() + simdjson::SIMDJSON_PADDING) + text.size(),
                simdjson::SIMDJSON_PADDING, 0);
    padded.append(text);
    error = parser
                .parse_into_document(tree->document, padded.data(), text.size(),
                                     /*realloc_if_needed=*/false)
                .error();
  }
  if (error != simdjson::SUCCESS) {
    throw DataError(fmt::format("{}: {}", tree->name, describe_parse_error(error, text)));
  }
  tree_ = std::move(tree);
}

Json JsonDocument::get_root() const { return tree_->wrap(tree_->document.root()); }

Json Json::operator[](std::string_view key) const {
  const auto member = find(key);
  if (!member) fail(fmt::format("the key {} is missing", quote(key)));
  return *member;
}

std::optional<Json> Json::find(std::string_view key) const {
  element member;
  const auto error = Tree::expect<simdjson::dom::object>(*this, "an object")[key].get(member);
  if (error != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  return tree_->wrap(member);
}

bool Json::is_null() const { return Tree::unwrap(*this).is_null(); }
bool Json::is_string() const { return Tree::unwrap(*this).is_string(); }
bool Json::is_array() const { return Tree::unwrap(*this).is_array(); }
bool Json::is_object() const { return Tree::unwrap(*this).is_object(); }
std::string_view Json::string() const { return Tree::expect<std::string_view>(*this, "a string"); }
bool Json::boolean() const { return Tree::expect<bool>(*this, "true or false"); }
double Json::number() const { return Tree::expect<double>(*this, "a number"); }

std::int64_t Json::integer() const { return Tree::expect<std::int64_t>(*this, "a whole number"); }

std::uint64_t Json::unsigned_integer(std::uint64_t max_value) const {
  const auto value = Tree::expect<std::uint64_t>(*this, "a non-negative integer");
  if (value > max_value) fail(fmt::format("{} is above the limit of {}", value, max_value));
  return value;
}

std::size_t Json::choice(std::span<const std::string_view> names) const {
  const auto it = std::ranges::find(names, string());
  if (it == names.end()) {
    fail(fmt::format("{} is not supported{}; use one of {}", quote(string()),
                     format_suggestion(string(), names), fmt::join(names, ", ")));
  }
  return it - names.begin();
}

std::size_t Json::size() const {
  return is_object() ? Tree::expect<simdjson::dom::object>(*this, "an object").size()
                     : Tree::expect<simdjson::dom::array>(*this, "a list").size();
}

std::vector<Json> Json::items() const {
  std::vector<Json> result;
  for_each_item([&](Json item) { result.push_back(item); });
  return result;
}

std::array<Json, 2> Json::pair() const {
  const auto array = Tree::expect<simdjson::dom::array>(*this, "a list of two");
  if (array.size() != 2) fail(fmt::format("expected a list of two items, found {}", array.size()));
  return {tree_->wrap(*array.begin()), tree_->wrap(*++array.begin())};
}

void Json::for_each_item(const std::function<void(Json)>& visit) const {
  for (const element item : Tree::expect<simdjson::dom::array>(*this, "a list")) {
    visit(tree_->wrap(item));
  }
}

void Json::for_each_member(const std::function<void(std::string_view, Json)>& visit) const {
  for (const auto [key, value] : Tree::expect<simdjson::dom::object>(*this, "an object")) {
    visit(key, tree_->wrap(value));
  }
}

std::string Json::dump() const { return simdjson::minify(Tree::unwrap(*this)); }

void Json::write(JsonWriter& out) const {
  if (is_object()) {
    out.object([&] {
      for_each_member([&](std::string_view key, Json value) { value.write(out.key(key)); });
    });
  } else if (is_array()) {
    out.array([&] { for_each_item([&](Json item) { item.write(out); }); });
  } else {
    out.raw(dump());
  }
}

std::string Json::get_location() const {
  return tree_->format_location(*this, &JsonDocument::SourceLocation::value);
}
bool Json::has_source_locations() const { return !tree_->locations.empty(); }

void Json::check_no_unknown_keys(std::span<const std::string_view> known_keys) const {
  for_each_member([&](std::string_view key, Json value) {
    if (std::ranges::contains(known_keys, key)) return;
    throw DataError(fmt::format("{}: unknown option{}; the options here are {}",
                                tree_->format_location(value, &JsonDocument::SourceLocation::key),
                                format_suggestion(key, known_keys), fmt::join(known_keys, ", ")));
  });
}

void Json::fail(std::string_view reason) const {
  throw DataError(fmt::format("{}: {}", get_location(), reason));
}

JsonObject JsonObject::from_json(Json json) {
  if (!json.is_object()) json.fail("expected a mapping");
  return {json.dump()};
}

void JsonObject::write_json(JsonWriter& out) const { out.raw(text); }

}  // namespace tokenmill
