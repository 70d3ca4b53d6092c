#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>

#include "formats/csv/csv_header.h"
#include "formats/csv/csv_plausibility.h"
#include "text/lines.h"
#include "text/numbers.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

using Record = CsvDialect::Record;
constexpr std::size_t kAbsentPosition = SIZE_MAX;

// Returns the number of cells without trailing empty ones, which a header or a row may have.
std::ptrdiff_t get_trimmed_width(const auto& cells) {
  return cells.rend() -
         std::find_if(cells.rbegin(), cells.rend(), [](const auto& cell) { return !cell.empty(); });
}

// Parses the data rows of a CSV file. A position is a zero-based column index in the file. Items
// are the columns that are not requested by name or position, which a request with
// CellFormat::kItems receives together in one cell. The key is the first column, which identifies a
// row.
class CsvFormat final : public RowFormat {
 public:
  // `body` is a sample of the bytes after the header. Throws DataError, to which the caller adds
  // the file name and line.
  CsvFormat(HeaderRow header, ColumnRequests columns, const ReadOptions& options,
            std::string_view body)
      : header_(std::move(header)),
        columns_(std::move(columns)),
        checks_multiline_cells_(!options.multiline_cells),
        has_escapes_(has_escaped_cells(header_, body)) {
    if (std::ranges::any_of(header_.names, [](std::string_view name) {
          return utf8::find_invalid(name).has_value();
        }))
      throw DataError(kInvalidUtf8Message);
    RowLayout layout{.has_decimal_commas = options.decimal == ReadOptions::Decimal::kAuto
                                               ? detect_decimal_commas(header_, columns_, body)
                                               : options.decimal == ReadOptions::Decimal::kComma};
    std::vector<int> request_counts(header_.names.size());
    for (const ColumnRequest& column : columns_) {
      const auto matches = header_.find_positions(column);
      if (matches.size() > 1)
        throw DataError(fmt::format("the column {} appears twice; rename one", quote(column.name)));
      positions_.push_back(matches.empty() ? kAbsentPosition : matches[0]);
      layout.header_names.emplace_back();
      if (matches.empty()) continue;
      layout.header_names.back() = trim_blanks(header_.names[matches[0]]);
      ++request_counts[matches[0]];
    }
    for (const ColumnRequest& column : columns_) {
      if (column.position && request_counts.at(*column.position) > 1)
        throw DataError(fmt::format("column {}, {}, is where the {} must be; move it",
                                    *column.position + 1, quote(header_.names[*column.position]),
                                    column.name));
      if (column.cell_format == ColumnRequest::CellFormat::kItems && item_positions_.empty())
        find_item_columns(request_counts, body, layout.item_names);
    }
    layout_ = std::make_shared<RowLayout>(std::move(layout));
  }

  [[nodiscard]] std::size_t find_complete_rows_end(std::string_view bytes) const override {
    return header_.dialect.find_complete_records_end(bytes);
  }
  [[nodiscard]] std::string_view get_long_row_hint() const override {
    return "a quote may be unclosed";
  }

  void parse(const Block& block, RowBatch& rows) const override {
    rows.reset(columns_.size(), block.fragment_flags);
    rows.layout = layout_;
    std::vector<std::string_view> items(item_positions_.size());
    std::string_view bytes = block.bytes.view();
    const bool is_valid_utf8 = !utf8::find_invalid(bytes);
    Record record;
    std::string scratch;
    std::optional<bool> has_escapes;
    for (; !bytes.empty(); bytes.remove_prefix(record.text.size())) {
      header_.dialect.read(bytes, record);
      const std::uint64_t line = rows.newline_count;
      rows.newline_count += count_newlines(record.text);
      if (is_empty(record)) continue;
      const std::uint64_t line_count =
          rows.newline_count - line + (record.text.ends_with('\n') ? 0 : 1);
      if (line_count > 1 && is_merged_record(record, block, has_escapes)) {
        rows.reject_row({.line = line,
                         .cause = kMergedRowsMessage,
                         .is_fatal = true,
                         .line_count = line_count});
        continue;
      }
      if (repeats_header(record, scratch)) {
        rows.repeated_header_lines.push_back(line);
        continue;
      }
      if (std::string cause = describe_record_error(record, is_valid_utf8); !cause.empty()) {
        const bool is_fatal = record.error == Record::Error::kOpenQuote;
        rows.reject_row({.line = line,
                         .cause = std::move(cause),
                         .text = std::string(record.text),
                         .is_fatal = is_fatal,
                         .line_count = is_fatal ? 1 : line_count});
        continue;
      }
      for (std::size_t index = 0; index < items.size(); ++index)
        items[index] = unquote_to_arena(record.cells[item_positions_[index]], scratch, rows.arena);
      for (std::size_t index = 0; index < columns_.size(); ++index)
        rows.columns[index].push_back(columns_[index].cell_format ==
                                              ColumnRequest::CellFormat::kItems
                                          ? rows.store_items(items)
                                          : get_cell(record, index, scratch, rows.arena));
      rows.start_lines.push_back(line);
    }
  }

 private:
  // Fills `item_positions_` and `names` with the columns whose entry in `request_counts` is 0. No
  // requested name confirms that these cells are column names, so this also checks that the header
  // is not a title or a data row.
  void find_item_columns(const std::vector<int>& request_counts, std::string_view body,
                         std::vector<std::string>& names) {
    const auto& header_names = header_.names;
    const bool is_key_requested =
        !parse_number<double>(trim_blanks(header_names[0])) &&
        std::ranges::any_of(columns_, [&](const ColumnRequest& column) {
          return !column.position && std::ranges::contains(header_.find_positions(column), 0U);
        });
    if (!is_key_requested && is_data_row(header_, body))
      throw DataError(
          "this row looks like data, so the file has no header; add one, or for sparse rows set "
          "`format=svmlight` or `format=tag`; if it is the header, rename its first column to id");
    if (has_joined_key_column(header_, body))
      throw DataError(
          fmt::format("the first column, {}, seems to be two columns; put the delimiter {:?} after "
                      "the key as well",
                      quote(header_names[0]), header_.dialect.delimiter));
    ankerl::unordered_dense::set<std::string_view> seen;
    for (std::size_t index = 0; index < static_cast<std::size_t>(get_trimmed_width(header_names));
         ++index) {
      const std::string_view name = trim_blanks(header_names[index]);
      if (!seen.insert(name).second)
        throw DataError(fmt::format("the column {} appears twice; rename one", quote(name)));
      if (request_counts[index] > 0) continue;
      if (name.empty() && index == 0)
        throw DataError(
            "column 1 has no name, like an index that pandas wrote; list the features in "
            "`columns`, or write the file with index=False");
      if (name.empty())
        throw DataError(fmt::format(
            "column {} has no name; name it, or remove a title above the header", index + 1));
      item_positions_.push_back(index);
      names.emplace_back(name);
    }
  }

  // Returns true if `record` seems to be several rows joined by a stray quote. `has_escapes` caches
  // `has_escaped_cells` for `block`, which is computed only when a record first appears to be
  // merged.
  bool is_merged_record(const Record& record, const Block& block,
                        std::optional<bool>& has_escapes) const {
    if (!checks_multiline_cells_ || record.error == Record::Error::kOpenQuote) return false;
    const std::string_view bytes = block.bytes.view();
    // For a malformed record, escaped cells elsewhere in the file are ignored as evidence, because
    // skipping the record as one bad row could drop many rows.
    if (record.error != Record::Error::kNone)
      return has_merged_rows(header_, record, bytes, /*has_escapes=*/false);
    if (!has_merged_rows(header_, record, bytes, has_escapes.value_or(has_escapes_))) return false;
    if (!has_escapes) has_escapes = has_escapes_ || has_escaped_cells(header_, bytes);
    return has_merged_rows(header_, record, bytes, *has_escapes);
  }

  [[nodiscard]] bool is_empty(const Record& record) const {
    if (record.error != Record::Error::kNone) return false;
    return std::ranges::all_of(record.cells, &std::string_view::empty) ||
           (header_.names.size() > 1 && record.cells.size() == 1 && is_blank(record.cells[0]));
  }

  bool repeats_header(const Record& record, std::string& scratch) const {
    const auto equals_header = [&](const Record& candidate) {
      return candidate.error == Record::Error::kNone &&
             std::ranges::equal(candidate.cells, header_.names, {}, [&](std::string_view cell) {
               return header_.dialect.unquote_cell(cell, scratch);
             });
    };
    // Each of several concatenated files may start with a byte order mark. A data row never has
    // that mark, so it identifies a repeated header even if there is only one column.
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (!record.text.starts_with(kByteOrderMark))
      return header_.filled_cell_count > 1 && equals_header(record);
    Record unmarked;
    header_.dialect.read(record.text.substr(kByteOrderMark.size()), unmarked);
    return equals_header(unmarked);
  }

  [[nodiscard]] std::string describe_record_error(const Record& record, bool is_valid_utf8) const {
    constexpr std::string_view kRemedy = "; if quotes are ordinary text here, set `quoting=false`";
    if (record.error == Record::Error::kOpenQuote)
      return fmt::format("a quote is never closed{}", kRemedy);
    if (record.error == Record::Error::kTextAfterQuote)
      return fmt::format("a cell continues after its closing quote{}", kRemedy);
    if (!is_valid_utf8 && utf8::find_invalid(record.text)) return kInvalidUtf8Message;
    // A value in an unnamed column would be missing from the items.
    const auto max_width =
        item_positions_.empty() ? std::ssize(header_.names) : get_trimmed_width(header_.names);
    const std::size_t cell_count = record.cells.size();
    if (std::ssize(record.cells) < get_trimmed_width(header_.names))
      return fmt::format(
          "the row has {} cells and the header has {}: no cell for column {} (width_mismatch); add "
          "it, or quote a cell that holds a newline",
          cell_count, header_.names.size(), quote(header_.names[cell_count]));
    if (get_trimmed_width(record.cells) <= max_width) return {};
    return fmt::format(
        "the row has {} cells and the header has {}: column {} has no name (width_mismatch); quote "
        "a cell that holds {:?}, or remove a title above the header",
        cell_count, max_width, max_width + 1, header_.dialect.delimiter);
  }

  std::string_view unquote_to_arena(std::string_view cell, std::string& scratch,
                                    StringArena& arena) const {
    if (!cell.starts_with('"')) return cell;
    const std::string_view text = header_.dialect.unquote_cell(cell, scratch);
    return text.data() == scratch.data() ? arena.store(text) : text;
  }

  std::string_view get_cell(const Record& record, std::size_t index, std::string& scratch,
                            StringArena& arena) const {
    const std::size_t position = positions_[index];
    if (position == kAbsentPosition ||
        (columns_[index].is_optional && record.cells[position].empty()))
      return {};
    return make_text_cell(columns_[index], unquote_to_arena(record.cells[position], scratch, arena),
                          arena);
  }

  HeaderRow header_;
  ColumnRequests columns_;
  bool checks_multiline_cells_;
  // The result of `has_escaped_cells` for the first data rows.
  bool has_escapes_;
  // For each of `columns_`, its position, or kAbsentPosition.
  std::vector<std::size_t> positions_;
  std::vector<std::size_t> item_positions_;
  std::shared_ptr<const RowLayout> layout_;
};

}  // namespace

CsvHeader read_csv_header(const ReadOptions& options, ColumnRequests columns,
                          std::string_view first_bytes, std::string_view name) {
  if (first_bytes.find_first_not_of(" \t\r\n") == std::string_view::npos)
    return {make_jsonl_format(std::move(columns)), first_bytes.size()};
  check_no_lone_cr(first_bytes, name);
  constexpr std::size_t kSampleSize = std::size_t{64} << 10;
  // If `first_bytes` has the maximum size, its last line is incomplete, and only the first
  // kSampleSize bytes of that line are searched for the header.
  const std::size_t complete_size = first_bytes.size() == kMaxCsvHeaderSize
                                        ? find_complete_lines_end(first_bytes)
                                        : first_bytes.size();
  const auto throw_header_too_long = [&] {
    throw DataError(fmt::format("{}:1: the header is over 16 MiB", name));
  };
  if (complete_size == 0) throw_header_too_long();
  first_bytes = first_bytes.substr(0, complete_size + kSampleSize);
  HeaderRow header = find_header_row(options, columns, first_bytes, name);
  if (header.end_offset > complete_size) throw_header_too_long();
  const std::size_t header_end = header.end_offset;
  const std::size_t title_row_count = header.title_row_count;
  // The sample ends with a complete line, however long the first line is.
  const std::string_view body =
      first_bytes.substr(0, first_bytes.find('\n', header_end + kSampleSize)).substr(header_end);
  try {
    return {std::make_shared<CsvFormat>(std::move(header), std::move(columns), options, body),
            header_end, title_row_count};
  } catch (const DataError& error) {
    throw DataError(fmt::format("{}:{}: {}", name,
                                count_newlines(first_bytes.substr(0, header_end - 1)) + 1,
                                error.what()));
  }
}

}  // namespace tokenmill
