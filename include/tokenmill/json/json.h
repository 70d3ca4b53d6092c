#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tokenmill {

class JsonWriter;

/// A value in a JsonDocument, which must outlive it. A wrong type or a missing key throws a
/// DataError that names the document and the path to the value.
class Json {
 public:
  struct Tree;

  /// Returns the member `key`. Throws DataError if it is missing or null.
  Json operator[](std::string_view key) const;
  /// Returns the member `key`, or nullopt if it is missing or null.
  [[nodiscard]] std::optional<Json> find(std::string_view key) const;

  template <class T>
  [[nodiscard]] std::optional<T> find(std::string_view key) const {
    const auto member = find(key);
    return member ? std::optional(member->as<T>()) : std::nullopt;
  }
  template <class T>
  [[nodiscard]] T get(std::string_view key, T default_value) const {
    return find<T>(key).value_or(std::move(default_value));
  }

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] bool is_array() const;
  [[nodiscard]] bool is_object() const;

  [[nodiscard]] std::string_view string() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::int64_t integer() const;
  /// Returns this value as an integer from 0 to `max_value`.
  [[nodiscard]] std::uint64_t unsigned_integer(std::uint64_t max_value = UINT64_MAX) const;
  /// Returns the index of this string in `names`. Throws DataError if it is not among them.
  [[nodiscard]] std::size_t choice(std::span<const std::string_view> names) const;

  template <class T>
  [[nodiscard]] T as() const {
    if constexpr (std::is_same_v<T, bool>) {
      return boolean();
    } else if constexpr (std::is_unsigned_v<T>) {
      return static_cast<T>(unsigned_integer(static_cast<T>(-1)));
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      return integer();
    } else if constexpr (requires { T::from_json(*this); }) {
      return T::from_json(*this);
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(number());
    } else {
      return T(string());
    }
  }

  /// Reads this value into an option of any type. A single value is accepted as a list of one.
  template <class T>
  void read(T& value) const {
    value = as<T>();
  }
  template <class T>
  void read(std::optional<T>& value) const {
    read(value.emplace());
  }
  template <class T>
  void read(std::vector<T>& values) const {
    for (const Json item : is_array() ? items() : std::vector{*this})
      values.push_back(item.as<T>());
  }
  template <class T>
  void read(std::map<std::string, T>& values) const {
    for_each_member([&](std::string_view key, Json value) { values.emplace(key, value.as<T>()); });
  }
  /// `names` lists the names of the enum's values, in order from 0.
  template <class Enum>
  void read(Enum& value, std::span<const std::string_view> names) const {
    value = static_cast<Enum>(choice(names));
  }
  /// Throws DataError for a key that is not in `known_keys`. The message gives the key's location
  /// and suggests the most similar known key.
  void check_no_unknown_keys(std::span<const std::string_view> known_keys) const;

  /// Returns the number of items of an array or members of an object.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::vector<Json> items() const;
  /// Returns the items of an array that must have exactly two.
  [[nodiscard]] std::array<Json, 2> pair() const;
  void for_each_item(const std::function<void(Json)>& visit) const;
  void for_each_member(const std::function<void(std::string_view, Json)>& visit) const;

  /// Returns this value as compact JSON.
  [[nodiscard]] std::string dump() const;
  void write(JsonWriter& out) const;

  /// Returns "document: path.to[this]", for messages.
  [[nodiscard]] std::string get_location() const;
  /// Throws a DataError whose message is this value's location followed by `reason`.
  [[noreturn]] void fail(std::string_view reason) const;
  /// Returns true if locations include line numbers, as in a document converted from YAML.
  [[nodiscard]] bool has_source_locations() const;

 private:
  friend struct Tree;
  const Tree* tree_ = nullptr;
  // simdjson's element handle, kept opaque so that this header does not include simdjson's.
  std::array<std::uintptr_t, 2> element_{};
};

/// An option whose value is an arbitrary JSON object, stored as text.
struct JsonObject {
  static JsonObject from_json(Json json);
  void write_json(JsonWriter& out) const;

  std::string text = "{}";
};

/// Owns a parsed JSON text. Copies share the parsed tree.
class JsonDocument {
 public:
  /// The locations of a value and its key in the source text, such as YAML, that the JSON was
  /// converted from, formatted for messages.
  struct SourceLocation {
    std::string key;
    std::string value;
  };
  /// Parses `text`, and throws DataError if it is invalid. Messages identify the document by
  /// `name`, unless `locations` is given, which has one entry for each value, in preorder.
  JsonDocument(std::string_view text, std::string name, std::vector<SourceLocation> locations = {});
  [[nodiscard]] Json get_root() const;

 private:
  std::shared_ptr<const Json::Tree> tree_;
};

}  // namespace tokenmill
