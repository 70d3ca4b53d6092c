#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/json/json.h"

namespace tokenmill {

/// A YAML value with its source location. An alias is a copy of its anchored node.
struct YamlNode {
  enum class Kind : std::uint8_t { kScalar, kList, kMapping };
  enum class Style : std::uint8_t { kPlain, kQuoted, kBlock, kFlow, kAlias };

  /// Returns the value of `key` in a mapping, or null.
  [[nodiscard]] YamlNode* find(std::string_view key);
  /// Returns true for a list or mapping in block style, which is laid out by indentation.
  [[nodiscard]] bool is_nested() const { return kind != Kind::kScalar && style == Style::kBlock; }
  /// Scalars are typed by YAML 1.2's core schema.
  void write_json(JsonWriter& out) const;

  Kind kind = Kind::kScalar;
  Style style = Style::kPlain;
  std::string text;
  /// True if a scalar is quoted, in block style or tagged as a string, so no type is inferred.
  bool is_string = false;
  /// The elements of a list, or a mapping's keys and values in alternation.
  std::vector<YamlNode> children;
  /// The byte range in the source. For a scalar it may exclude quotes and a block header.
  std::size_t begin = 0;
  std::size_t end = 0;
  /// The source location, formatted as "name:line:column".
  std::string location;
};

/// Parses the documents of `text`, which must have no byte order mark. Throws YamlError.
std::vector<YamlNode> parse_yaml(std::string_view text, const std::string& name);

/// Replaces each `<<` merge key with the members of the mappings that it references.
void expand_merges(YamlNode& node);

/// Converts `root` to a JSON document whose error messages give the YAML line and column.
JsonDocument to_json_document(const YamlNode& root, std::string name);

/// Returns the file's text, including any byte order mark. Throws DataError if it exceeds 16 MiB.
std::string read_config(const std::string& path);

/// Returns the only document of a recipe file, with its merge keys expanded. Throws DataError.
YamlNode read_single_document(const std::string& path);

}  // namespace tokenmill
