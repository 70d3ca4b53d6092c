#pragma once

#include <array>
#include <map>
#include <variant>
#include <vector>

#include "tokenmill/records/table_view.h"
#include "tokenmill/tabular/schema.h"

namespace tokenmill::tabular {

/// Indices are zero-based. An explicit zero entry is preserved.
struct SparseVector {
  std::int64_t size = 0;
  std::map<std::int64_t, Cell> entries;
};

/// A row that is already formatted as text, with the table's delimiter.
struct PreformattedRow {
  std::string text;
};

/// The features of one row, and its attributes: the match id, the label and the weight. An absent
/// attribute holds std::monostate.
struct Instance {
  std::variant<std::vector<Cell>, SparseVector, PreformattedRow> features;
  /// The match id, which identifies the row across tables. `inst_id` is FATE's name for it.
  Cell inst_id;
  Cell label;
  Cell weight;

  /// Whether each attribute is set, in the order match id, label, weight.
  using AttributeFlags = std::array<bool, 3>;
  [[nodiscard]] AttributeFlags get_attribute_flags() const {
    return {inst_id.index() != 0, label.index() != 0, weight.index() != 0};
  }
};

/// One row of a table, with its key.
struct Record {
  Cell key;
  Instance value;
};

/// The key and attribute columns, which precede the features. All rows of a table have the same
/// ones.
struct RecordColumns {
  /// An attribute gets a column if it is set in `present_attributes`, or if `schema` names it and
  /// `adds_schema_attributes` is true.
  RecordColumns(const Schema& schema, Instance::AttributeFlags present_attributes,
                bool adds_schema_attributes = true);
  /// Returns the columns that `rows` need. If `schema` has no width, sets it from the first row.
  static RecordColumns from_rows(Schema& schema, std::span<const Record> rows, char delimiter);

  [[nodiscard]] std::vector<std::string> get_header(const Schema& schema) const;

  using ReadCells = decltype(TableView::Group::read);
  /// Returns a view of these columns followed by the features, read through the given functions. An
  /// attribute without a column is not read.
  [[nodiscard]] TableView make_table_view(const Schema& schema, std::size_t row_count,
                                          ReadCells read_key,
                                          const std::array<ReadCells, 3>& read_attributes,
                                          ReadCells read_features) const;

  std::string key_name;
  /// The names of the match id, the label and the weight, if they are columns.
  std::array<std::optional<std::string>, 3> attribute_names;
};

/// Returns the cells of `row` in the order of `columns`. Throws DataError, which names the row's
/// key, if the row does not match `columns` and `width`.
std::vector<Cell> get_row_cells(const Record& row, const RecordColumns& columns, std::size_t width,
                                char delimiter);

/// Returns the attributes that are set and then the features, as one line without a newline. A
/// preformatted row without attributes is returned unchanged.
std::string flatten_instance(const Instance& value, char delimiter = ',');

/// Returns the text of `cell` as a table writes it, before quoting.
std::string format_cell(const Cell& cell);

/// Returns a non-owning view of `rows`. Throws DataError for a row that does not match `columns`.
TableView to_table_view(std::span<const Record> rows, const Schema& schema,
                        const RecordColumns& columns, char delimiter);

}  // namespace tokenmill::tabular
