#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/json/json.h"

namespace tokenmill {

/// A directory named "key=value". It adds the column `key`, with a constant `value`, to the rows of
/// all files below it.
struct HivePartition {
  static HivePartition from_json(Json json);
  void write_json(JsonWriter& out) const;

  std::string key;
  /// Nullopt if the partition's value is null.
  std::optional<std::string> value;
  /// Whether every value of this key is a 32-bit integer. Otherwise they are strings.
  bool is_integer = false;
};

/// Returns the partitions of each of `relative_paths`, as pyarrow infers them. The paths are
/// relative to one root directory. Every file gets every key, with a null value if its path lacks
/// the key. Throws DataError for a name that is not UTF-8.
std::vector<std::vector<HivePartition>> infer_partitions(
    std::span<const std::string_view> relative_paths);

/// Replaces each "%XX" with its byte.
std::string decode_percent_escapes(std::string_view text);

}  // namespace tokenmill
