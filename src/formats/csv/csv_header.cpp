#include "formats/csv/csv_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "text/numbers.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

using Record = CsvDialect::Record;

// Items are all the columns that are not requested by name or position.
bool requests_items(const ColumnRequests& columns) {
  return std::ranges::contains(columns, ColumnRequest::CellFormat::kItems,
                               &ColumnRequest::cell_format);
}

// Returns `record` as a header if it names every required column.
std::optional<HeaderRow> try_parse_header(CsvDialect dialect, const Record& record,
                                          const ColumnRequests& columns) {
  if (record.error != Record::Error::kNone) return std::nullopt;
  HeaderRow header(dialect, record);
  const auto is_present = [&](const ColumnRequest& column) { return header.has_column(column); };
  const auto is_satisfied = [&](const ColumnRequest& column) {
    return column.is_optional || column.cell_format == ColumnRequest::CellFormat::kItems ||
           header.has_column(column);
  };
  // When items are requested there is no name to match, so a one-cell record counts as a title.
  const bool has_several_cells =
      record.cells.size() > 1 && !record.text.starts_with("sep=") &&
      (record.count_filled_cells() > 1 || (record.cells.size() == 2 && record.cells[0].empty()));
  const bool is_header =
      (requests_items(columns) ? has_several_cells : std::ranges::any_of(columns, is_present)) &&
      std::ranges::all_of(columns, is_satisfied);
  return is_header ? std::optional(std::move(header)) : std::nullopt;
}

// Reads a record, and sets `dialect.skips_initial_space` if a space follows every delimiter in it.
void read_record_and_detect_spaces(CsvDialect& dialect, std::string_view bytes, Record& record) {
  dialect.skips_initial_space = false;
  dialect.read(bytes, record);
  dialect.skips_initial_space =
      record.cells.size() > 1 &&
      std::all_of(record.cells.begin() + 1, record.cells.end(),
                  [](std::string_view cell) { return cell.starts_with(' '); });
  if (dialect.skips_initial_space) dialect.read(bytes, record);
}

// Returns the first valid header whose preceding records look like a title: there are few of them,
// and each has fewer filled cells than the header, or starts with "#" or "sep=". In a single-column
// file, a title is one row followed by a blank row.
std::optional<HeaderRow> find_header_for_dialect(CsvDialect dialect, const ColumnRequests& columns,
                                                 std::string_view first_bytes) {
  constexpr int kMaxRowCount = 32;
  constexpr int kMaxTitleRowCount = 8;
  std::optional<HeaderRow> candidate;
  std::size_t title_row_count = 0;
  std::size_t max_filled_above = 0;
  bool follows_blank = false;
  Record record;
  for (std::size_t row = 0, offset = 0;
       row < kMaxRowCount && title_row_count <= kMaxTitleRowCount && offset < first_bytes.size();
       ++row) {
    read_record_and_detect_spaces(dialect, first_bytes.substr(offset), record);
    offset += record.text.size();
    const std::size_t filled_cell_count = record.count_filled_cells();
    const bool is_under_title =
        filled_cell_count > max_filled_above ||
        (follows_blank && title_row_count == 1 && max_filled_above == 1 && !candidate);
    if (auto header = is_under_title ? try_parse_header(dialect, record, columns) : std::nullopt) {
      header->end_offset = offset;
      header->filled_cell_count = filled_cell_count;
      header->title_row_count = title_row_count;
      Record next_record;
      dialect.read(first_bytes.substr(offset), next_record);
      header->matches_next_width = !requests_items(columns) ||
                                   next_record.count_filled_cells() == 0 ||
                                   next_record.cells.size() == record.cells.size();
      if (!header->matches_next_width && record.text.starts_with("# ")) continue;
      candidate = std::move(header);
      // A spreadsheet pads a title with empty cells, and the title may equal a column's name.
      if (filled_cell_count > 1 || !record.cells.back().empty()) break;
    }
    const bool is_comment = record.text.starts_with('#') || record.text.starts_with("sep=");
    if (!is_comment) max_filled_above = std::max(max_filled_above, filled_cell_count);
    if (candidate && max_filled_above > 1) break;
    title_row_count += filled_cell_count > 0 ? 1 : 0;
    follows_blank = filled_cell_count == 0;
  }
  return candidate;
}

// Returns the header of a table whose only column is the key, which identifies a row. Such a table
// contains no delimiter, and so resembles a wider table that has an unknown delimiter, has each
// line in quotes, or is below a title. Returns nullopt in those cases.
std::optional<HeaderRow> find_single_column_header(CsvDialect dialect, bool is_delimiter_explicit,
                                                   const ColumnRequests& columns,
                                                   std::string_view first_bytes) {
  const auto is_satisfied = [](const ColumnRequest& column) {
    return column.position == 0U || column.is_optional ||
           column.cell_format == ColumnRequest::CellFormat::kItems;
  };
  if (!requests_items(columns) || columns[0].position != 0U ||
      !std::ranges::all_of(columns, is_satisfied))
    return std::nullopt;
  Record record;
  dialect.read(first_bytes, record);
  if (record.error != Record::Error::kNone || record.cells.size() != 1 ||
      record.count_filled_cells() == 0)
    return std::nullopt;
  HeaderRow header(dialect, record);
  header.end_offset = record.text.size();
  header.filled_cell_count = 1;
  const auto is_quoted = [&] { return dialect.quoting && record.text.starts_with('"'); };
  const bool is_single_name =
      is_quoted()
          ? is_delimiter_explicit || header.names[0].find_first_of(",;\t|") == std::string::npos
          : is_single_word(header.names[0]);
  if (!is_single_name) return std::nullopt;
  if (is_delimiter_explicit ||
      first_bytes.find_first_not_of("\r\n", header.end_offset) == std::string_view::npos)
    return header;
  dialect.read(first_bytes.substr(header.end_offset), record);
  const bool is_key =
      is_quoted() || (record.count_filled_cells() == 1 &&
                      record.text.find_first_of(",;\t| ") == std::string_view::npos);
  return is_key ? std::optional(std::move(header)) : std::nullopt;
}

[[noreturn]] void throw_missing_header(std::string_view delimiters, bool quoting,
                                       const ColumnRequests& columns, std::string_view first_bytes,
                                       std::string_view name) {
  const std::string_view first_line = first_bytes.substr(0, first_bytes.find('\n'));
  if (utf8::find_invalid(first_line))
    throw DataError(fmt::format("{}:1: {}", name, kInvalidUtf8Message));
  Record widest;
  CsvDialect dialect{delimiters[0], quoting};
  for (const char delimiter : delimiters) {
    Record record;
    CsvDialect{delimiter, quoting}.read(first_line, record);
    if (record.error != Record::Error::kNone || record.cells.size() <= widest.cells.size())
      continue;
    widest = record;
    dialect.delimiter = delimiter;
  }
  const HeaderRow header(dialect, widest);
  const auto missing = std::ranges::find_if(columns, [&](const ColumnRequest& column) {
    return !column.is_optional && column.cell_format != ColumnRequest::CellFormat::kItems &&
           !header.has_column(column);
  });
  if (missing == columns.end() ? requests_items(columns) : missing->position.has_value())
    throw DataError(
        fmt::format("{}:1: expected a header with several columns, found {}; set `delimiter`, "
                    "or quote the column name if the file has only keys",
                    name, quote(first_line)));
  const std::vector<std::string_view> names(header.names.begin(), header.names.end());
  throw DataError(fmt::format(
      "{}:1: {}", name,
      describe_missing_column("column", missing == columns.end() ? columns[0] : *missing, names)));
}

}  // namespace

std::string normalize_column_name(std::string_view name) {
  std::string text(trim_blanks(name));
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

HeaderRow::HeaderRow(CsvDialect dialect, const Record& record) : dialect(dialect) {
  std::string scratch;
  names.reserve(record.cells.size());
  name_hashes_.reserve(record.cells.size());
  for (const std::string_view cell : record.cells) {
    names.emplace_back(dialect.unquote_cell(cell, scratch));
    name_hashes_.emplace_back(std::hash<std::string>()(normalize_column_name(names.back())),
                              names.size() - 1);
  }
  std::ranges::sort(name_hashes_);
}

std::vector<std::size_t> HeaderRow::find_positions(const ColumnRequest& column) const {
  if (column.cell_format == ColumnRequest::CellFormat::kItems || column.position >= names.size())
    return {};
  if (column.position) return {*column.position};
  std::vector<std::size_t> exact_matches;
  std::vector<std::size_t> normalized_matches;
  const std::string normalized_name = normalize_column_name(column.name);
  for (const auto& [hash, index] :
       std::ranges::equal_range(name_hashes_, std::hash<std::string>()(normalized_name), {},
                                &std::pair<std::size_t, std::size_t>::first)) {
    const std::string& header_name = names[index];
    if (header_name == column.name || trim_blanks(header_name) == column.name) {
      exact_matches.push_back(index);
    } else if (normalize_column_name(header_name) == normalized_name) {
      normalized_matches.push_back(index);
    }
  }
  return exact_matches.empty() ? normalized_matches : exact_matches;
}

HeaderRow find_header_row(const ReadOptions& options, const ColumnRequests& columns,
                          std::string_view first_bytes, std::string_view name) {
  const std::string delimiters =
      options.delimiter.value_or(options.format == InputFormat::kTsv ? "\t,;|" : ",;\t|");
  // The lowest rank is best: a header as wide as the next record, then the earliest header, then
  // the header with the most filled cells.
  const auto get_rank = [](const HeaderRow& header) {
    return std::tuple(!header.matches_next_width, header.end_offset,
                      SIZE_MAX - header.filled_cell_count);
  };
  std::optional<HeaderRow> best;
  for (const char delimiter : delimiters) {
    auto candidate = find_header_for_dialect({delimiter, options.quoting}, columns, first_bytes);
    if (candidate && (!best || get_rank(*candidate) < get_rank(*best))) best = std::move(candidate);
  }
  if (!best) {
    auto single_column_header = find_single_column_header(
        {delimiters[0], options.quoting}, options.delimiter.has_value(), columns, first_bytes);
    if (!single_column_header)
      throw_missing_header(delimiters, options.quoting, columns, first_bytes, name);
    return *std::move(single_column_header);
  }
  // When items are requested there is no name to match, so two delimiters may both give a header.
  for (const char other_delimiter :
       requests_items(columns) && best->matches_next_width && best->end_offset < first_bytes.size()
           ? delimiters
           : "") {
    const auto alternative =
        other_delimiter == best->dialect.delimiter
            ? std::nullopt
            : find_header_for_dialect({other_delimiter, options.quoting}, columns, first_bytes);
    if (!alternative || !alternative->matches_next_width ||
        alternative->end_offset != best->end_offset)
      continue;
    if (options.decimal == ReadOptions::Decimal::kComma)
      return best->dialect.delimiter == ',' ? *alternative : *best;
    throw DataError(
        fmt::format("{}:1: the cells may be separated by {:?} or by {:?}; set `delimiter`", name,
                    best->dialect.delimiter, other_delimiter));
  }
  return *std::move(best);
}

// A comma before exactly three digits may be a thousands separator, so it is not evidence of a
// decimal comma unless the integer part is 0. Any number with a decimal point rules out decimal
// commas.
bool detect_decimal_commas(const HeaderRow& header, const ColumnRequests& columns,
                           std::string_view body) {
  const CsvDialect& dialect = header.dialect;
  std::vector<bool> is_numeric_column(header.names.size(), requests_items(columns));
  for (const ColumnRequest& column : columns) {
    for (const std::size_t position : header.find_positions(column))
      is_numeric_column[position] = column.cell_format == ColumnRequest::CellFormat::kScalar;
  }
  constexpr std::size_t kSampleSize = std::size_t{32} << 10;
  bool has_decimal_comma = false;
  Record record;
  std::string unquote_scratch;
  std::string decimal_scratch;
  for (std::size_t offset = 0; offset < std::min(body.size(), kSampleSize);
       offset += record.text.size()) {
    dialect.read(body.substr(offset), record);
    if (record.error != Record::Error::kNone) continue;
    for (std::size_t column = 0; column < std::min(record.cells.size(), is_numeric_column.size());
         ++column) {
      if (!is_numeric_column[column]) continue;
      const std::string_view text =
          trim_blanks(dialect.unquote_cell(record.cells[column], unquote_scratch));
      const std::size_t separator_offset = text.find_first_of(",.");
      if (separator_offset == std::string_view::npos) continue;
      if (parse_number<double>(text)) return false;
      has_decimal_comma |= parse_number<double>(swap_decimal_separators(text, decimal_scratch)) &&
                           (text.size() - separator_offset != 4 || text.starts_with("0,") ||
                            text.starts_with("-0,"));
    }
  }
  return has_decimal_comma;
}

}  // namespace tokenmill
