#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tokenmill::exporters {

/// A parsed value of a JSON field. Unlike `Json`, it distinguishes integers from floats, and may be
/// NaN or infinite.
struct JsonValue {
  /// kBigInteger is an integer that does not fit in int64. Its value is not kept.
  enum class Kind : std::uint8_t {
    kNull,
    kBoolean,
    kInteger,
    kBigInteger,
    kFloat,
    kString,
    kList,
    kObject
  };

  Kind kind = Kind::kNull;
  /// The value of an integer, or 0 or 1 for a Boolean.
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  /// The key of this value, if it is a member of an object.
  std::string key;
  /// The items of a list, or the members of an object. A repeated key has the position of its first
  /// member and the value of its last.
  std::vector<JsonValue> children;
};

/// Parses `text`. Throws DataError if it is malformed, or nests more than `max_depth` containers.
JsonValue parse_json_value(std::string_view text, std::size_t max_depth);

}  // namespace tokenmill::exporters
