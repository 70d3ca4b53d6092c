#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tokenmill/records/cells.h"

namespace tokenmill {

/// Column accessors through which the table writers read rows, however those are stored. The header
/// and the rows both come from `groups`, so they always match.
struct TableView {
  /// Columns that are read together.
  struct Group {
    [[nodiscard]] std::string get_column_name(std::size_t column) const {
      return names.empty() ? prefix + std::to_string(column) : names[column];
    }

    /// Returns the index of the column `name`, if this group's names are generated from `prefix`.
    [[nodiscard]] std::optional<std::size_t> find_numbered_column(std::string_view name) const;

    /// The column names. If empty, each name is `prefix` followed by the column index.
    std::vector<std::string> names;
    /// Returns the cells of `row`. Thread-safe. The result may view `scratch`, which is empty on
    /// entry.
    std::function<Cells(std::size_t row, std::vector<Cell>& scratch)> read;
    /// The column count.
    std::size_t width = 1;
    /// The name that selects all columns of the group. May be empty.
    std::string group_name;
    /// Whether the columns are features, which svmlight writes as index:value pairs.
    bool has_features = false;
    /// Whether a cell that sparse Cells omit is written as a zero of the values' type, such as 0.0,
    /// instead of the integer 0. Set for dense data that is stored in sparse form.
    bool uses_value_type_for_zeros = false;
    std::string prefix = "x";
  };

  /// Adds one value per row, or a row-major matrix of `width` columns. Throws UsageError if
  /// `values` has another size.
  void add_columns(const std::string& name, const Values& values,
                   std::optional<std::size_t> width = {});
  /// Returns a view of only the columns or groups in `names`, in that order. Throws UsageError for
  /// an unknown name.
  [[nodiscard]] TableView select_columns(const std::vector<std::string>& names) const;
  /// Throws UsageError if two columns have the same name.
  void check_unique_names() const;

  std::size_t row_count = 0;
  std::vector<Group> groups;
  /// Optional, for tables with large rows. Returns the row index at which a chunk that starts at
  /// row `begin` must end at the latest, which bounds the chunk's memory.
  std::function<std::size_t(std::size_t begin)> find_chunk_end;
};

/// A group's name, and the names of its columns.
using ColumnGroup = std::pair<std::string, std::vector<std::string>>;

/// For a table that the host program writes: returns the indices, among all columns of `groups`,
/// that `TableView::select_columns` would select for `names`. Throws UsageError.
std::vector<std::size_t> select_column_indices(
    const std::vector<ColumnGroup>& groups, const std::optional<std::vector<std::string>>& names);

enum class TableFormat : std::uint8_t { kCsv, kTsv, kSvmlight, kJsonl };
inline constexpr std::array<std::string_view, 4> kTableFormatNames{"csv", "tsv", "svmlight",
                                                                   "jsonl"};

struct TableWriteOptions {
  TableFormat format = TableFormat::kCsv;
  /// By default a comma, or for TSV a tab.
  std::optional<char> delimiter;
  bool header = true;
  /// The maximum row count.
  std::optional<std::uint64_t> limit;
  /// The columns or groups to write, in this order. The default is all.
  std::optional<std::vector<std::string>> columns;
  /// In CSV and TSV, text that a spreadsheet would evaluate as a formula gets a leading apostrophe,
  /// unless `raw_text` is set.
  bool raw_text = false;
  /// For svmlight, the column to put first. By default `label` or `y`.
  std::optional<std::string> label;
  /// 0 means every core.
  std::size_t thread_count = 0;

  [[nodiscard]] char get_delimiter() const {
    return delimiter.value_or(format == TableFormat::kTsv ? '\t' : ',');
  }
};

struct TableWriteResult {
  std::uint64_t row_count = 0;
  /// The number of cells that got a leading apostrophe.
  std::uint64_t escaped_cell_count = 0;
};

using WriteBytes = std::function<void(std::string_view)>;

/// Formats `view` and passes the text to `write`, in order. Throws UsageError only before the first
/// byte, and DataError for a value that the format cannot hold.
TableWriteResult write_table_view(const TableView& view, const TableWriteOptions& options,
                                  const WriteBytes& write);

}  // namespace tokenmill
