#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/export/json_value.h"
#include "tokenmill/dataset/arrow_column.h"

namespace tokenmill::exporters {

/// The type that a set of JSON values has in common. Nulls fit every type, integers among floats
/// are floats, and an object type has every key that occurs, in the order of first occurrence.
struct JsonType {
  JsonValue::Kind kind = JsonValue::Kind::kNull;
  /// If this is the type of a member of an object, the member's key.
  std::string key;
  /// The item type of a list, or the member types of an object.
  std::vector<JsonType> children;
  std::map<std::string, std::size_t> child_index_by_key;
  /// The number of values, and the number of those that are null.
  std::uint64_t value_count = 0;
  std::uint64_t null_count = 0;
  /// Whether a value is an integer that a double may not represent exactly.
  bool has_inexact_integer = false;
};

/// Returns the type of all values of the JSON field `field`, reading one of `row_ranges` at a time.
/// Returns nullopt if Arrow and Parquet have no type that represents them all without loss.
std::optional<JsonType> infer_json_type(const Dataset& dataset, const StoredField& field,
                                        std::span<const IndexRange> row_ranges);

/// Returns the values of `field` in `row_range` as a column of `type`. `type` must be the result of
/// `infer_json_type` for row ranges that cover `row_range`.
ArrowColumn read_json_column(const Dataset& dataset, const StoredField& field, IndexRange row_range,
                             const JsonType& type);

}  // namespace tokenmill::exporters
