#pragma once

#include <cstdint>

#include "text/containers/word_table.h"
#include "tokenmill/records/cells.h"
#include "tokenmill/tabular/features_field.h"

namespace tokenmill::tabular {

/// Cell values that denote a missing value or an outlier. Numbers are compared by value, so "1.0"
/// matches "1".
class SentinelSet {
 public:
  explicit SentinelSet(std::vector<Literal> values = {});
  [[nodiscard]] bool has_numbers() const { return !numbers_.empty(); }
  /// `number` is the numeric value of `text`, if `text` is a number.
  [[nodiscard]] bool contains(std::string_view text, std::optional<double> number) const;

  std::vector<Literal> literals;

 private:
  std::vector<double> numbers_;
};

/// The kind of a row's items, which are the cells that hold its features: table columns,
/// `index:value` pairs, or tags.
enum class ItemKind : std::uint8_t { kColumns, kIndexed, kTags };

/// The settings of a features field whose rows stay in memory, as in `read_table`.
struct InMemoryFeatureOptions {
  /// Used if `FeaturesFieldOptions::schema` is not set.
  std::optional<Schema> fitted_schema;
  /// If true, columns may hold text or differ in type. Their cells are then not converted to one
  /// numeric type, but serialized as mixed_cells.h describes.
  bool allows_mixed_types = false;
};

/// A features field's options, and the information about its columns, which the fit pass completes.
struct FeatureSetup {
  /// Throws OptionError.
  FeatureSetup(FeaturesFieldOptions field_options, ItemKind kind,
               const InMemoryFeatureOptions& in_memory);

  /// Builds `names` and `types`. Call it once `schema.width` is set. Throws OptionError.
  void finalize_columns();
  [[nodiscard]] DataType get_column_type(std::size_t column_index) const {
    return types.empty() ? normalize_data_type(options.data_type) : types[column_index];
  }

  FeaturesFieldOptions options;
  ItemKind kind;
  bool allows_mixed_types;
  Schema schema;
  /// If true, the schema was supplied, and columns and tags that are not in it are ignored.
  bool has_fixed_schema = false;
  SentinelSet missing;
  SentinelSet outliers;
  /// Maps a name in the header to its column index.
  WordTable names;
  /// The type of each column. Empty if all columns have `options.data_type`.
  std::vector<DataType> types;
};

/// Splits rows into text cells. Each thread needs its own FeatureReader. Results are valid until
/// the next row is read.
class FeatureReader {
 public:
  explicit FeatureReader(const FeatureSetup& setup) : setup_(setup) {}

  /// Returns the cells of a table row, in schema order. Throws InputFileError if the file lacks a
  /// column.
  std::span<const std::string_view> read_columns(const FieldRows& rows, std::size_t row_index);
  /// Returns the names of the file's feature columns, without those in `exclude`.
  [[nodiscard]] std::vector<std::string> get_feature_names(const FieldRows& rows) const;

  /// Fills `keys` with a row's tags or indices, and `values` with their values. Throws DataError
  /// for an invalid row.
  void split_items(const FieldRows& rows, std::size_t row_index);
  /// Calls `split_items`, and also fills `indices`, which are not sorted. Unknown tags are omitted.
  /// Throws DataError for an invalid row.
  void read_items(const FieldRows& rows, std::size_t row_index);

  enum class CellKind : std::uint8_t { kValue, kMissing, kOutlier };
  /// Classifies `text`, and sets `value` if the result is kValue. Throws DataError, naming the
  /// column, if `text` is invalid.
  CellKind read_cell(std::string_view text, std::size_t column_index, const FieldRows& rows,
                     Cell& value);

  std::vector<std::string_view> keys;
  std::vector<std::string_view> values;
  std::vector<std::uint32_t> indices;

 private:
  // Sets `item_indices_` for the file that `rows` come from.
  void map_columns(const FieldRows& rows);
  // Appends the elements of a list such as "[1, 2]" to `values`.
  void split_list(std::string_view list);

  const FeatureSetup& setup_;
  std::shared_ptr<const RowLayout> layout_;
  // The item index of each schema column. Empty if the items are already in schema order.
  std::vector<std::size_t> item_indices_;
  std::string scratch_;
};

/// Returns nullopt if `text` is not a valid value of `type`.
std::optional<Cell> parse_cell(std::string_view text, DataType type);

}  // namespace tokenmill::tabular
