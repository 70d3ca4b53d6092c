#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill::tabular {

/// A string or number from an option, in the text form that a file's cell would have.
struct Literal {
  /// The OptionDescription::type of an option that is a list of literals.
  static constexpr std::string_view kListSchemaType = "literals";

  static Literal from_json(Json json);
  void write_json(JsonWriter& out) const;

  std::string text;
};

/// The column names of a table, and the replacement values that were computed from its rows. The
/// JSON keys are those of FATE, the federated learning framework.
struct Schema {
  /// Sentinel cell values, and the values that replace them.
  struct Replacement {
    std::vector<Literal> sentinels;
    /// One value for all columns, or one per column. If empty, nothing is replaced.
    std::vector<Literal> values;
  };

  /// Parses a schema, and ignores unknown keys. A header that is a single string is split at
  /// `delimiter`. Throws DataError.
  static Schema from_json(Json json, char delimiter = ',');
  /// Loads a schema file, or the schema in the directory of a dataset with features.
  static Schema load(const std::string& path);
  void write_json(JsonWriter& out) const;

  [[nodiscard]] std::string get_feature_name(std::size_t feature_index) const {
    return header.empty() ? "x" + std::to_string(feature_index) : header[feature_index];
  }

  /// The name of the key column ("sample id").
  std::optional<std::string> sid;
  /// The name of the match id column, whose values identify a row across tables, for joins.
  std::optional<std::string> match_id_name;
  std::optional<std::string> label_name;
  /// The feature names. If empty, they are x0, x1 and so on.
  std::vector<std::string> header;
  /// The number of features, if it is known.
  std::optional<std::size_t> width;
  std::optional<Replacement> missing;
  std::optional<Replacement> outliers;
};

inline constexpr std::string_view kSchemaFileName = "schema.json";
inline constexpr std::size_t kMaxFeatureCount = INT32_MAX;

}  // namespace tokenmill::tabular
