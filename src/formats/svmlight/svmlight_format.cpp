#include "formats/svmlight/svmlight_format.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "formats/csv/csv_dialect.h"
#include "formats/row_format.h"
#include "simd/kernels.h"
#include "text/lines.h"
#include "text/numbers.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

using CellViews = std::vector<std::string_view>;
constexpr auto kNotFound = std::string_view::npos;

void split_at_whitespace(std::string_view text, CellViews& out) {
  simd::split(text, ' ', out);
  if (text.find('\t') != kNotFound) {
    for (const std::string_view segment : std::exchange(out, {})) simd::split(segment, '\t', out);
  }
  std::erase(out, "");
}

// For a line of a number, a tab and items, returns true if the number is a key, as in FATE's
// format, and false if it is a label, as in standard svmlight. Throws if that is ambiguous.
bool starts_with_key(const ReadOptions& options, const ColumnRequests& columns) {
  const auto is_required = [&](std::string_view name) {
    return std::ranges::any_of(columns, [&](const ColumnRequest& column) {
      return column.name == name && !column.is_optional;
    });
  };
  if (options.items.with_label || is_required("label")) return false;
  if (is_required("sid")) return true;
  throw DataError(
      "the number before the first tab may be a key or a label; set `delimiter` to \"\\t\" for a "
      "key, or `with_label` for a label");
}

// Returns the cell delimiter: `options.delimiter`, or else one that is detected in `first_bytes`.
// Returns nullopt for standard svmlight, which has a label and items separated by whitespace.
std::optional<char> choose_delimiter(const ReadOptions& options, const ColumnRequests& columns,
                                     std::string_view first_bytes) {
  if (options.delimiter) return options.delimiter->front();
  const bool is_tag_format = options.format == InputFormat::kTag;
  std::string delimiters(is_tag_format ? ",;\t|" : ",;|");
  if (options.items.item_delimiter && !is_tag_format)
    std::erase(delimiters, options.items.item_delimiter->front());
  std::string_view line;
  for_each_line(first_bytes, [&](std::string_view candidate_line, std::uint64_t) {
    candidate_line = strip_trailing_cr(candidate_line);
    // A key may contain "#", whereas a comment's "#" is next to a space.
    if (!is_tag_format)
      candidate_line = candidate_line.starts_with("# ")
                           ? ""
                           : candidate_line.substr(0, candidate_line.find(" #"));
    if (line.empty() &&
        candidate_line.find_first_of(delimiters + (is_tag_format ? "" : ":")) != kNotFound)
      line = candidate_line;
  });
  if (const std::size_t offset = line.find_first_of(delimiters); offset != kNotFound)
    return line[offset];
  if (is_tag_format) return ',';
  CellViews cells;
  split_at_whitespace(line, cells);
  if (cells.size() < 2) return std::nullopt;
  if (!options.items.item_delimiter && parse_number<double>(cells[0]) &&
      cells[1].find(':') != kNotFound) {
    const bool can_be_key =
        std::string_view(cells[0].end(), cells[1].begin()).find('\t') != kNotFound &&
        !cells[1].starts_with("qid:");
    if (!can_be_key || !starts_with_key(options, columns)) return std::nullopt;
  }
  return line.find('\t') != kNotFound ? '\t' : ' ';
}

// Parses svmlight and tag files. Each row has a fixed number of leading cells, such as the key and
// the label, and then items, which are `index:value` pairs or tags. As in FATE, the key is the
// column "sid" (sample id). With `with_match_id`, it is followed by `id_range` match ids, which
// identify the same sample in other tables.
class ItemFormat final : public RowFormat {
 public:
  ItemFormat(ReadOptions options, ColumnRequests columns, std::optional<char> delimiter,
             std::optional<char> key_delimiter)
      : options_(std::move(options)),
        columns_(std::move(columns)),
        key_delimiter_(key_delimiter),
        is_tag_format_(options_.format == InputFormat::kTag) {
    if (delimiter) dialect_ = {*delimiter, options_.quoting};
    std::vector<std::string> leading_names =
        delimiter ? std::vector<std::string>{"sid"}
                  : std::vector<std::string>{"label", "qid", "comment"};
    for (std::uint32_t id_index = 0;
         delimiter && options_.items.with_match_id && id_index < options_.items.id_range;
         ++id_index)
      leading_names.push_back(options_.items.id_range == 1 ? "match_id"
                                                           : fmt::format("match_id{}", id_index));
    if (delimiter && options_.items.with_label) leading_names.emplace_back("label");
    leading_cell_count_ = leading_names.size();
    RowLayout layout{.value_delimiter = is_tag_format_ ? "" : ":",
                     .has_decimal_commas = options_.decimal == ReadOptions::Decimal::kComma};
    if (is_tag_format_ && options_.items.tag_with_value.value_or(false))
      layout.value_delimiter = options_.items.tag_value_delimiter;
    for (const ColumnRequest& column : columns_) {
      const std::size_t leading_index = leading_indices_.emplace_back(
          std::ranges::find(leading_names, column.name) - leading_names.begin());
      layout.header_names.push_back(leading_index < leading_cell_count_ ? std::optional(column.name)
                                                                        : std::nullopt);
      if (leading_index < leading_cell_count_ || column.is_optional ||
          column.cell_format == ColumnRequest::CellFormat::kItems)
        continue;
      throw DataError(
          fmt::format("no column {}: these rows have {}; set `with_label` or `with_match_id` to "
                      "add those columns",
                      quote(column.name), fmt::join(leading_names, ", ")));
    }
    layout_ = std::make_shared<RowLayout>(std::move(layout));
  }

  [[nodiscard]] std::size_t find_complete_rows_end(std::string_view bytes) const override {
    return dialect_ ? dialect_->find_complete_records_end(bytes) : find_complete_lines_end(bytes);
  }

  void parse(const Block& block, RowBatch& rows) const override {
    rows.reset(columns_.size(), block.fragment_flags);
    rows.layout = layout_;
    const bool is_valid_utf8 = !utf8::find_invalid(block.bytes.view());
    Row row;
    for (std::string_view bytes = block.bytes.view(); !bytes.empty();
         bytes.remove_prefix(row.record.text.size())) {
      const std::uint64_t line = rows.newline_count;
      std::optional<std::string> error_message;
      try {
        const bool is_row = read_row(bytes, row, rows.arena);
        if (!is_valid_utf8 && utf8::find_invalid(row.record.text))
          throw DataError(kInvalidUtf8Message);
        if (is_row) append_row(row, line, rows);
      } catch (const DataError& error) {
        error_message = error.what();
      }
      const std::uint64_t newline_count = count_newlines(row.record.text);
      rows.newline_count += newline_count;
      const std::uint64_t line_count = newline_count + (row.record.text.ends_with('\n') ? 0 : 1);
      if (line_count > 1 && has_merged_rows(row.record)) {
        rows.reject_row({.line = line,
                         .cause = kMergedRowsMessage,
                         .is_fatal = true,
                         .line_count = line_count});
      } else if (error_message) {
        rows.reject_row({line, *std::move(error_message), std::string(row.record.text),
                         row.record.error == CsvDialect::Record::Error::kOpenQuote});
      }
    }
  }

  // Throws DataError if the first rows, taken together, show that an option is missing, although
  // each row is valid by itself.
  void check_first_rows(std::string_view first_bytes) const {
    constexpr std::size_t kMaxCheckedRowCount = 20;
    Row row;
    StringArena arena;
    bool all_have_values = is_tag_format_ && !options_.items.tag_with_value;
    bool all_have_one_tag_with_spaces = is_tag_format_ && !options_.items.item_delimiter;
    std::size_t row_count = 0;
    for (bool is_first_row = true;
         dialect_ && !first_bytes.empty() && row_count < kMaxCheckedRowCount;
         first_bytes.remove_prefix(row.record.text.size())) {
      try {
        if (!read_row(first_bytes, row, arena)) continue;
      } catch (const DataError&) {
        continue;  // `parse` reports the error.
      }
      check_leading_cells(row, std::exchange(is_first_row, false));
      if (row.items.empty()) continue;
      const std::string_view tag = row.items.back();
      const std::size_t delimiter_offset = tag.rfind(options_.items.tag_value_delimiter);
      all_have_values &= delimiter_offset != kNotFound &&
                         parse_number<double>(tag.substr(
                             delimiter_offset + options_.items.tag_value_delimiter.size()));
      all_have_one_tag_with_spaces &= row.items.size() == 1 && std::ranges::count(tag, ' ') >= 2;
      ++row_count;
    }
    if (row_count > 0 && all_have_one_tag_with_spaces)
      throw DataError(
          "each row has one tag, with spaces in it; set `item_delimiter` to \" \" to split it, or "
          "to the cell delimiter to keep it");
    if (row_count > 0 && all_have_values)
      throw DataError("the tags seem to have values; set `tag_with_value` to true or false");
  }

 private:
  struct Row {
    CsvDialect::Record record;
    CellViews leading_cells;
    CellViews items;
  };

  // Throws DataError if the first row looks like a title, or if the last match id looks like an
  // item.
  void check_leading_cells(const Row& row, bool is_first_row) const {
    const std::string_view key = row.leading_cells[0];
    const bool looks_like_title = key.find_first_of(" =`") != kNotFound ||
                                  (options_.items.with_label && row.leading_cells.back().empty());
    if (is_first_row && row.items.empty() && looks_like_title)
      throw DataError(fmt::format(
          "the first row has the key {} and no items; remove the title row, or set `delimiter`",
          quote(key)));
    const std::string_view match_id =
        options_.items.with_match_id ? row.leading_cells[options_.items.id_range] : "";
    const std::string& value_delimiter = layout_->value_delimiter;
    if (const std::size_t delimiter_offset = match_id.find(value_delimiter);
        !value_delimiter.empty() && delimiter_offset != kNotFound &&
        parse_number<double>(match_id.substr(delimiter_offset + value_delimiter.size())))
      throw DataError(fmt::format(
          "the match id {} seems to be an item; unset `with_match_id`, or lower `id_range`",
          quote(match_id)));
  }

  // Reads one row, and sets `row.record.text` even if it throws. Returns false for a blank line.
  bool read_row(std::string_view bytes, Row& row, StringArena& arena) const {
    row.leading_cells.clear();
    row.items.clear();
    if (!dialect_) return read_standard_row(bytes, row);
    dialect_->read(bytes, row.record);
    if (row.record.error != CsvDialect::Record::Error::kNone)
      throw DataError(
          "a quote is not closed at the end of its cell; if quotes are ordinary text here, set "
          "`quoting=false`");
    if (key_delimiter_ && row.record.count_filled_cells() > 0)
      split_key(*key_delimiter_, row.record.cells);
    if (row.record.count_filled_cells() == 0) return false;
    if (row.record.cells.size() < leading_cell_count_)
      throw DataError(
          fmt::format("the row has {} cell(s), and needs {} before its items (width_mismatch)",
                      row.record.cells.size(), leading_cell_count_));
    std::string scratch;
    for (std::string_view cell : row.record.cells) {
      cell = dialect_->unquote_cell(cell, scratch);
      if (cell.data() == scratch.data()) cell = arena.store(cell);
      if (row.leading_cells.size() < leading_cell_count_) {
        row.leading_cells.push_back(cell);
      } else if (options_.items.item_delimiter &&
                 options_.items.item_delimiter->front() != dialect_->delimiter) {
        simd::split(cell, options_.items.item_delimiter->front(), row.items);
      } else {
        row.items.push_back(cell);
      }
    }
    for (std::string_view& item : row.items) item = trim_blanks(item);
    std::erase(row.items, "");
    if (is_tag_format_ && !options_.items.item_delimiter)
      std::ranges::for_each(row.items, std::bind_front(&ItemFormat::check_single_tag, this));
    return true;
  }

  // Splits `cells[0]` at `key_delimiter` into two cells, of which the first is the key.
  static void split_key(char key_delimiter, CellViews& cells) {
    const std::string_view first_cell = cells[0];
    const std::size_t delimiter_offset =
        first_cell.starts_with('"') ? kNotFound : first_cell.find(key_delimiter);
    if (delimiter_offset == kNotFound && cells.size() == 1) return;
    if (delimiter_offset == kNotFound)
      throw DataError(
          fmt::format("the key {} is not followed by {:?}, although most of the first keys are; "
                      "add that delimiter, or quote the keys that contain it",
                      quote(first_cell), key_delimiter));
    if (first_cell.substr(delimiter_offset + 1).starts_with('"'))
      throw DataError("the item after the key is quoted; put one delimiter between all cells");
    cells[0] = first_cell.substr(delimiter_offset + 1);
    cells.insert(cells.begin(), first_cell.substr(0, delimiter_offset));
  }

  // Returns true if a quoted cell contains both a newline and the delimiter, which suggests that a
  // stray quote has merged several rows into one.
  [[nodiscard]] bool has_merged_rows(const CsvDialect::Record& record) const {
    if (!dialect_ || options_.multiline_cells ||
        record.error == CsvDialect::Record::Error::kOpenQuote)
      return false;
    return std::ranges::any_of(record.cells, [&](std::string_view cell) {
      return cell.contains('\n') && cell.contains(dialect_->delimiter);
    });
  }

  // Throws if `item` looks like several tags joined by another delimiter.
  void check_single_tag(std::string_view item) const {
    std::size_t delimiter_offset =
        std::ranges::find_if(item,
                             [](char c) { return c == ';' || c == '|' || c == '\t' || c == ','; }) -
        item.begin();
    if (delimiter_offset < item.size() && item[delimiter_offset] == ',' &&
        (dialect_.value().delimiter == ',' || layout_->has_decimal_commas))
      return;
    if (const std::string& value_delimiter = layout_->value_delimiter;
        delimiter_offset == item.size() && !value_delimiter.empty() &&
        item.find(value_delimiter) != item.rfind(value_delimiter))
      delimiter_offset =
          item.substr(0, item.rfind(value_delimiter)).find(' ', item.find(value_delimiter));
    if (delimiter_offset >= item.size()) return;
    throw DataError(
        fmt::format("the tag {} seems to be several tags; set `item_delimiter` to {} to split it, "
                    "or to the cell delimiter to keep it",
                    quote(item), quote(item.substr(delimiter_offset, 1))));
  }

  // Reads a line of standard svmlight: a label, an optional "qid:" cell, items and an optional
  // comment. Returns false if the line is blank or has only a comment.
  static bool read_standard_row(std::string_view bytes, Row& row) {
    const std::size_t end = std::min(bytes.find('\n'), bytes.size());
    row.record.text = bytes.substr(0, end + 1);
    const std::string_view line = strip_trailing_cr(bytes.substr(0, end));
    const std::size_t comment_offset = line.find('#');
    split_at_whitespace(line.substr(0, comment_offset), row.items);
    if (row.items.empty()) return false;
    if (row.items[0].find(':') != kNotFound)
      throw DataError("the row starts with " + quote(row.items[0]) + ", and not with a label");
    const bool has_query_id = row.items.size() > 1 && row.items[1].starts_with("qid:");
    row.leading_cells = {row.items[0], has_query_id ? row.items[1].substr(4) : std::string_view(),
                         comment_offset == kNotFound
                             ? std::string_view()
                             : trim_blanks(line.substr(comment_offset + 1))};
    row.items.erase(row.items.begin(), row.items.begin() + (has_query_id ? 2 : 1));
    return true;
  }

  void append_row(const Row& row, std::uint64_t line, RowBatch& rows) const {
    for (std::size_t column_index = 0; column_index < columns_.size(); ++column_index) {
      const ColumnRequest& column = columns_[column_index];
      std::string_view cell = leading_indices_[column_index] < leading_cell_count_
                                  ? row.leading_cells[leading_indices_[column_index]]
                                  : "";
      if (column.cell_format == ColumnRequest::CellFormat::kItems) {
        cell = rows.store_items(row.items);
      } else if (cell.empty() && column.is_optional) {
        cell = {};
      } else if (is_null(cell)) {
        throw DataError(
            fmt::format("the row has no {}; set `optional=true` on the field", column.name));
      } else {
        cell = make_text_cell(column, cell, rows.arena);
      }
      rows.columns[column_index].push_back(cell);
    }
    rows.start_lines.push_back(line);
  }

  ReadOptions options_;
  ColumnRequests columns_;
  std::optional<char> key_delimiter_;
  bool is_tag_format_;
  // nullopt for standard svmlight.
  std::optional<CsvDialect> dialect_;
  std::size_t leading_cell_count_;
  // For each of `columns_`, the index of its leading cell, or `leading_cell_count_` if it has none.
  std::vector<std::size_t> leading_indices_;
  std::shared_ptr<const RowLayout> layout_;
};

}  // namespace

std::optional<char> find_key_delimiter(const ReadOptions& options, std::string_view first_bytes) {
  if (!options.delimiter) return std::nullopt;
  const char delimiter = options.delimiter->front();
  const bool needs_values =
      options.format != InputFormat::kTag || options.items.tag_with_value.value_or(false);
  const std::string value_delimiter =
      options.format == InputFormat::kTag ? options.items.tag_value_delimiter : ":";
  const auto is_key_delimiter = [&](std::string_view cell, char candidate) {
    const std::size_t candidate_offset = cell.find(candidate);
    if (candidate_offset == kNotFound || (options.quoting && cell.starts_with('"'))) return false;
    const std::string_view after_key = cell.substr(candidate_offset + 1);
    if (after_key.empty()) return true;
    if (needs_values && !options.items.with_label && !options.items.with_match_id)
      return after_key.contains(value_delimiter);
    // "Smith, John" is one key.
    return !after_key.starts_with(' ') ||
           parse_number<double>(cell.substr(0, candidate_offset)).has_value();
  };
  if (first_bytes.contains('\n'))
    first_bytes = first_bytes.substr(0, find_complete_lines_end(first_bytes));
  for (const char candidate : {',', '\t'}) {
    if (candidate == delimiter) continue;
    // The number of lines in which `candidate` follows the key, minus the number in which it does
    // not.
    std::ptrdiff_t net_match_count = 0;
    for_each_line(first_bytes, [&](std::string_view line, std::uint64_t) {
      if (!line.contains(delimiter) && !line.contains(candidate)) return;
      net_match_count +=
          is_key_delimiter(strip_trailing_cr(line).substr(0, line.find(delimiter)), candidate) ? 1
                                                                                               : -1;
    });
    if (net_match_count > 0) return candidate;
  }
  return std::nullopt;
}

std::shared_ptr<RowFormat> make_item_format(const ReadOptions& options, ColumnRequests columns,
                                            std::string_view first_bytes, std::string_view name) {
  check_no_lone_cr(first_bytes, name);
  try {
    const std::optional<char> delimiter = choose_delimiter(options, columns, first_bytes);
    auto format = std::make_shared<ItemFormat>(options, std::move(columns), delimiter,
                                               find_key_delimiter(options, first_bytes));
    format->check_first_rows(first_bytes);
    return format;
  } catch (const DataError& error) {
    throw DataError(fmt::format("{}:1: {}", name, error.what()));
  }
}

}  // namespace tokenmill
