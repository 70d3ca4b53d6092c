#pragma once

#include <string>
#include <vector>

#include "formats/csv/csv_dialect.h"
#include "formats/row_format.h"

namespace tokenmill {

/// A record that names a file's columns.
struct HeaderRow {
  HeaderRow(CsvDialect dialect, const CsvDialect::Record& record);

  /// Returns `column.position` if it is set and in range. For a column that is requested by name,
  /// returns the indices of the `names` that equal `column.name`, ignoring surrounding spaces, or
  /// if there are none, of the `names` that equal it when case is ignored too. The result is empty
  /// if `column` requests CellFormat::kItems.
  [[nodiscard]] std::vector<std::size_t> find_positions(const ColumnRequest& column) const;
  [[nodiscard]] bool has_column(const ColumnRequest& column) const {
    return !find_positions(column).empty();
  }

  CsvDialect dialect;
  std::vector<std::string> names;
  /// The file offset after the header, in bytes.
  std::size_t end_offset = 0;
  /// The number of cells that have more than spaces and tabs.
  std::size_t filled_cell_count = 0;
  /// The number of non-blank rows above the header, such as a title or comments.
  std::size_t title_row_count = 0;
  /// Whether the next record has as many cells as the header. It is checked only if
  /// CellFormat::kItems is requested, and is otherwise true.
  bool matches_next_width = true;

 private:
  // The hash of each normalized name with its index, sorted. A header may have millions of names.
  std::vector<std::pair<std::size_t, std::size_t>> name_hashes_;
};

/// Finds the header and the delimiter in `first_bytes`, the start of the file `name`. Throws
/// DataError.
HeaderRow find_header_row(const ReadOptions& options, const ColumnRequests& columns,
                          std::string_view first_bytes, std::string_view name);

/// Returns true if the first rows of `body` unambiguously use commas as decimal separators.
bool detect_decimal_commas(const HeaderRow& header, const ColumnRequests& columns,
                           std::string_view body);

/// Returns `name` in lower case, without surrounding spaces.
std::string normalize_column_name(std::string_view name);

}  // namespace tokenmill
