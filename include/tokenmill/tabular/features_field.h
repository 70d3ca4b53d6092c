#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/fields/field_type.h"
#include "tokenmill/tabular/schema.h"

namespace tokenmill::tabular {

/// The type names of FATE, the federated learning framework, plus float32. Several are aliases.
enum class DataType : std::uint8_t { kFloat64, kFloat, kFloat32, kInt64, kInt, kLong, kStr };
inline constexpr std::array<std::string_view, 7> kDataTypes{"float64", "float", "float32", "int64",
                                                            "int",     "long",  "str"};

/// Returns the canonical type for an alias: kFloat64 for kFloat, and kInt64 for kInt and kLong.
constexpr DataType normalize_data_type(DataType type) {
  if (type == DataType::kFloat) return DataType::kFloat64;
  return type == DataType::kInt || type == DataType::kLong ? DataType::kInt64 : type;
}

}  // namespace tokenmill::tabular

namespace tokenmill {

/// The options of a `features` field. src/tabular/field/features_field_options.h describes each.
struct FeaturesFieldOptions {
  static const FieldType& get_type();

  enum class OutputFormat : std::uint8_t { kAuto, kDense, kSparse };
  /// How missing values or outliers are replaced.
  struct ImputationOptions {
    /// kDesignated uses `values`. The other methods use a statistic of the column.
    enum class Method : std::uint8_t { kDesignated, kMin, kMax, kMean };
    bool is_enabled = false;
    Method method = Method::kDesignated;
    /// The replacement values for kDesignated. The default is 0.
    std::vector<tabular::Literal> values;
    /// The cell values to replace.
    std::optional<std::vector<tabular::Literal>> sentinels;
  };

  std::string name = "features";
  /// The columns to read. The default is every column that no other field reads.
  std::vector<std::string> columns;
  std::vector<std::string> exclude;
  /// An alternative to `columns`: one column that contains a list.
  std::optional<std::string> column;
  OutputFormat output_format = OutputFormat::kAuto;
  tabular::DataType data_type = tabular::DataType::kFloat64;
  /// Maps a column name to the name of a type that overrides `data_type` for that column.
  std::map<std::string, std::string> exclusive_data_type;
  /// The number of features, for svmlight input or for `column`.
  std::optional<std::uint64_t> width;
  /// The path of a schema that an earlier job inferred, or of the dataset that contains it.
  std::optional<std::string> schema;
  ImputationOptions missing;
  ImputationOptions outliers;
};

std::vector<ColumnRequest> get_column_requests(const FeaturesFieldOptions& options);

}  // namespace tokenmill
