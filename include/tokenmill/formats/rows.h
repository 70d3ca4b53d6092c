#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/base/buffer.h"
#include "tokenmill/formats/svmlight/item_format_options.h"

namespace tokenmill {

enum class InputFormat : std::uint8_t {
  kAuto,
  kJsonl,
  kJson,
  kText,
  kCsv,
  kTsv,
  kParquet,
  kArrow,
  kSvmlight,
  /// A key followed by tags, which are string features with optional values.
  kTag,
  kWet
};

/// The unit of a text file that becomes one row.
enum class TextSplit : std::uint8_t { kFile, kLine, kParagraph, kSeparator };

/// Options for parsing a file into rows.
struct ReadOptions {
  InputFormat format = InputFormat::kAuto;
  TextSplit split = TextSplit::kFile;
  /// The text between rows, for TextSplit::kSeparator.
  std::optional<std::string> separator;
  bool keep_crlf = false;
  /// With TextSplit::kLine, keep each row's LF or CRLF, as `tokenizers` does when it trains.
  bool keep_newlines = false;
  /// The character between the cells of a row.
  std::optional<std::string> delimiter;
  bool quoting = true;
  /// The decimal separator. kAuto detects it from the first rows.
  enum class Decimal : std::uint8_t { kAuto, kPoint, kComma } decimal = Decimal::kAuto;

  /// For svmlight and tag files.
  ItemFormatOptions items;

  /// The iconv name of the files' character encoding. By default they are UTF-8.
  std::optional<std::string> encoding;
  /// The key, such as "a.b", of the list that holds the rows of a JSON document.
  std::optional<std::string> row_path;
  /// Accept a quoted cell that spans lines even if each of those lines looks like a row.
  bool multiline_cells = false;

  /// Returns true for the formats whose rows are lists of `index:value` pairs or of tags.
  [[nodiscard]] bool has_items() const {
    return format == InputFormat::kSvmlight || format == InputFormat::kTag;
  }
  /// Returns true if rows arrive as Arrow batches. Row numbers then replace line numbers.
  [[nodiscard]] bool is_arrow() const {
    return format == InputFormat::kParquet || format == InputFormat::kArrow;
  }
};

/// A column that a field reads from each row. It holds no data.
struct ColumnRequest {
  enum class CellFormat : std::uint8_t {
    /// A string. A row with any other value is rejected as a BadRow.
    kText,
    /// Any value, as compact JSON in which NaN and Infinity may occur.
    kJson,
    /// Like kJson, but a cell of a delimited text file is passed through unchanged.
    kScalar,
    /// All cells of the row that no other request reads. These cells are called items: a table's
    /// cells, `index:value` pairs, or tags. See `get_items`.
    kItems
  };
  /// The name "a.b" selects the column "a.b" if there is one, and otherwise the member "b" of the
  /// column "a".
  std::string name;
  CellFormat cell_format = CellFormat::kText;
  /// If true, a missing or null value yields a null cell.
  bool is_optional = false;
  /// In a CSV file, selects the column by its zero-based index instead of by name.
  std::optional<std::size_t> position;
  /// Appended to the error for a missing column, in terms of the requesting field's options. Must
  /// have static lifetime.
  std::string_view remedy = "name it with `column`";
  /// For kJson: omit the null fields of Arrow structs, because Arrow also stores an absent key as a
  /// null field.
  bool omits_null_fields = false;
};

/// Returns the items of a cell of ColumnRequest::CellFormat::kItems. The bytes of such a cell are
/// an array of `std::string_view`, which `RowBatch::store_items` writes.
inline std::span<const std::string_view> get_items(std::string_view cell) {
  const auto* first = reinterpret_cast<const std::string_view*>(cell.data());
  return {first, reinterpret_cast<const std::string_view*>(cell.data() + cell.size())};
}

/// Metadata shared by all rows of a file.
struct RowLayout {
  /// For each requested column, its name in the CSV header, or nullopt if it is absent.
  std::vector<std::optional<std::string>> header_names;
  /// The names of the items, if they are a table's columns. Otherwise each item is a tag or an
  /// index, optionally followed by `value_delimiter` and a value.
  std::vector<std::string> item_names;
  std::string value_delimiter;
  bool has_decimal_commas = false;
};

/// Returns true if `cell` is null. Any other cell is valid UTF-8, unless it is a kItems cell.
inline bool is_null(std::string_view cell) { return cell.data() == nullptr; }

/// Whether a batch starts and ends at row boundaries. A very long text is processed in fragments,
/// so a batch may start or end inside a row.
struct FragmentFlags {
  bool starts_first_row = true;
  bool ends_last_row = true;
};

/// A row that could not be used.
struct BadRow {
  std::uint64_t line;
  /// The error message.
  std::string cause;
  /// The raw bytes of the row, which may be invalid UTF-8.
  std::string text;
  /// If true, the start of the next row is unknown, so this row cannot be skipped.
  bool is_fatal = false;
  /// The name of the invalid column, if known. If each column is read from its own file, line by
  /// line in parallel, this name identifies the file.
  std::string column;
  /// The number of lines that the row spans. If it is above 1, the error message names the row's
  /// last line as well as its first.
  std::uint64_t line_count = 1;
};

/// An arena for cells that are not views of the input. Stored strings never move, and `clear` keeps
/// the memory for reuse.
class StringArena {
 public:
  /// Stores `text` followed by `suffix`, and returns a view that is valid until `clear`.
  std::string_view store(std::string_view text, std::string_view suffix = {});
  void clear();

 private:
  std::vector<Buffer<char>> pages_;
  std::size_t used_page_count_ = 0;
  std::size_t remaining_bytes_ = 0;
};

/// Rows of one file, by column. Lines count from 0 at the start of the batch.
struct RowBatch {
  /// The cells of each requested column.
  std::vector<std::vector<std::string_view>> columns;
  /// The line on which each row starts.
  std::vector<std::uint64_t> start_lines;
  FragmentFlags fragment_flags;
  /// Rejected rows, which are not in `columns`.
  std::vector<BadRow> bad_rows;
  /// The line numbers of the rows that equal the header, as in concatenated files. These rows are
  /// not in `columns`.
  std::vector<std::uint64_t> repeated_header_lines;
  std::uint64_t newline_count = 0;
  /// Null for formats that have no RowLayout, such as JSON.
  std::shared_ptr<const RowLayout> layout;
  StringArena arena;
  /// Holds only arrays of item views, and no text, so that each array is aligned in memory.
  StringArena item_arena;
  /// A parser's working memory.
  std::any scratch;

  [[nodiscard]] std::size_t size() const { return start_lines.size(); }
  void reset(std::size_t column_count, FragmentFlags new_fragment_flags);
  /// Copies `items` into `item_arena`, and returns the cell that represents them.
  std::string_view store_items(std::span<const std::string_view> items);
  /// Discards the cells already appended for the current row, and adds `row` to `bad_rows`.
  void reject_row(BadRow row);
};

}  // namespace tokenmill
