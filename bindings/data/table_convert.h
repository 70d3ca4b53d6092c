#pragma once

#include <deque>

#include "json/options.h"
#include "support/convert.h"
#include "tokenmill/dataset/export.h"
#include "tokenmill/tabular/instance.h"
#include "tokenmill/tabular/table.h"

namespace tokenmill::bindings {

Cell to_cell(nb::handle value);
nb::object to_python(const Cell& cell);

/// `value` may be an Instance, any object with the attributes of an Instance, the features alone, a
/// `str` that holds a preformatted row, or a single feature value.
tabular::Instance to_instance(nb::handle value);

/// Converts Python columns, without copying where possible. Keeps the viewed objects alive.
class ColumnConverter {
 public:
  /// Accepts a contiguous array, a tuple of UTF-8 bytes and offsets, or a list.
  Values to_values(nb::handle column);
  /// Accepts the extra columns that `column_arrays.py` builds: (name, column, width) tuples.
  std::vector<ExportOptions::ExtraColumn> to_extra_columns(nb::handle column_tuples);

 private:
  nb::list owners_;
  std::deque<std::vector<Cell>> cells_;
};

/// Returns a column in a form that `to_values` accepts. Arrays are views that keep `owner` alive.
nb::object to_python(const Values& values, nb::handle owner);

/// Returns a dict with the schema of `record_table` as JSON, and its columns.
nb::dict to_table_dict(tabular::RecordTable record_table);

/// Reads the keyword `limit`, whose negative values mean no limit.
std::optional<std::uint64_t> read_row_limit(OptionReader& read);
/// Reads the keywords that `write_table` and `export` share, except `format` and `threads`.
TableWriteOptions read_table_write_options(OptionReader& read);
char parse_delimiter(std::string_view text);

}  // namespace tokenmill::bindings
