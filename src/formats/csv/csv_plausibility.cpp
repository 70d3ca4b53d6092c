#include "formats/csv/csv_plausibility.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <ranges>

#include "simd/kernels.h"
#include "text/lines.h"
#include "text/numbers.h"

namespace tokenmill {
namespace {

using Record = CsvDialect::Record;
using SampledRow = std::vector<std::string>;

std::optional<double> parse_cell_number(std::string_view cell) {
  cell = trim_blanks(cell);
  if (const auto number = parse_number<double>(cell)) return number;
  std::string scratch;
  return parse_number<double>(swap_decimal_separators(cell, scratch));
}

bool is_integer_valued(double number) { return number == std::trunc(number); }
bool is_year(double number) {
  return is_integer_valued(number) && number >= 1700 && number <= 2200;
}

// Returns the first well-formed rows, each truncated to the columns that the heuristics inspect.
std::vector<SampledRow> sample_rows(const HeaderRow& header, std::string_view body) {
  constexpr std::size_t kRecordCount = 16;
  constexpr std::size_t kColumnCount = 16;
  std::vector<SampledRow> rows;
  Record record;
  std::string scratch;
  for (std::size_t index = 0; index < kRecordCount && !body.empty(); ++index) {
    header.dialect.read(body, record);
    body.remove_prefix(record.text.size());
    if (record.error != Record::Error::kNone || record.count_filled_cells() < 2) continue;
    SampledRow& cells = rows.emplace_back();
    for (const std::string_view cell : record.cells | std::views::take(kColumnCount))
      cells.emplace_back(trim_blanks(header.dialect.unquote_cell(cell, scratch)));
  }
  return rows;
}

// Replaces each run of digits in `key` with one "0", so "u1" and "u250" both give "u0".
std::string get_key_pattern(std::string_view key) {
  std::string pattern;
  for (const char c : key) {
    const bool is_digit = std::isdigit(static_cast<unsigned char>(c)) != 0;
    if (!is_digit || !pattern.ends_with('0')) pattern.push_back(is_digit ? '0' : c);
  }
  return pattern;
}

// Whether `key` fits before the keys of `rows`: it is the number before the first key, or has the
// same pattern of digits and text as all of the keys.
bool matches_key_sequence(std::string_view key, const std::vector<SampledRow>& rows) {
  if (rows.empty()) return false;
  if (const auto number = parse_number<double>(key))
    return parse_number<double>(rows[0][0]) == *number + 1;
  const std::string pattern = get_key_pattern(key);
  return pattern.contains('0') && std::ranges::all_of(rows, [&](const SampledRow& row) {
           return get_key_pattern(row[0]) == pattern;
         });
}

bool is_key_name(std::string_view cell) {
  constexpr auto kNames = std::to_array<std::string_view>({"", "id", "sid", "uid", "uuid", "idx",
                                                           "key", "index", "name", "row", "sample",
                                                           "user", "userid", "item", "unnamed: 0"});
  const std::string name = normalize_column_name(cell);
  return std::ranges::contains(kNames, name) || name.ends_with("_id") || name.ends_with(" id");
}

// Returns true if `numbers` are column names rather than the values of a row. `numbers` are the
// numeric cells of `header`, and are in ascending order.
bool are_column_names(const std::vector<double>& numbers, const HeaderRow& header,
                      const std::vector<SampledRow>& rows) {
  // This many numbers, such as wavelengths, are unlikely to ascend by coincidence.
  constexpr std::size_t kConclusiveNumberCount = 8;
  if (numbers.size() >= kConclusiveNumberCount) return true;
  if (!std::ranges::all_of(numbers, is_integer_valued) || header.title_row_count > 0) return false;
  // The first cell names a key column. The empty name counts, as pandas leaves its index unnamed.
  if (is_key_name(header.names[0])) return true;
  std::vector<double> values;
  for (const SampledRow& row : rows) {
    for (const std::string& cell : row | std::views::drop(1)) {
      if (const auto value = parse_cell_number(cell)) values.push_back(*value);
    }
  }
  if (std::ranges::all_of(numbers, is_year))
    return values.empty() || !std::ranges::all_of(values, is_year);
  // pandas numbers its columns from 0. But if a key is followed by only 0 and 1, they are as likely
  // to be values as names.
  return header.names.size() > 1 && (numbers.size() > 2 || numbers.size() == header.names.size()) &&
         std::ranges::equal(numbers, std::views::iota(0, static_cast<int>(numbers.size())));
}

// Returns the prefix and the number of a key such as "17" or "u17", if `line` starts with one.
std::optional<std::pair<std::string_view, std::int64_t>> parse_numbered_key(std::string_view line,
                                                                            char delimiter) {
  constexpr std::size_t kMaxKeySize = 64;
  const std::size_t key_size = line.substr(0, kMaxKeySize).find(delimiter);
  if (key_size == std::string_view::npos) return std::nullopt;
  const std::string_view key = line.substr(0, key_size);
  const std::size_t prefix_size = key.find_last_not_of("0123456789") + 1;
  if (prefix_size == key_size || !is_single_word(key)) return std::nullopt;
  const auto number = parse_number<std::int64_t>(key.substr(prefix_size));
  if (!number) return std::nullopt;
  return std::pair(key.substr(0, prefix_size), *number);
}

// Whether each line of `record` starts with a numbered key, and the keys ascend up to the key of
// the next record in `block`. The lines of a real multiline cell would not continue the sequence of
// keys.
bool has_ascending_keys(const Record& record, std::string_view block, char delimiter) {
  auto previous = parse_numbered_key(record.text, delimiter);
  if (!previous) return false;
  const auto advance_key = [&](std::string_view line) {
    const auto key = parse_numbered_key(line, delimiter);
    if (!key || key->first != previous->first || key->second <= previous->second) return false;
    previous = key;
    return true;
  };
  const std::int64_t first_number = previous->second;
  std::int64_t key_count = 0;
  for (const auto range : std::views::split(record.text, '\n') | std::views::drop(1)) {
    const std::string_view line(range);
    if (is_blank(line)) continue;
    if (!advance_key(line)) return false;
    ++key_count;
  }
  if (key_count == 0) return false;
  const std::string_view after(record.text.end(), block.end());
  // With no next record, only consecutive keys are evidence.
  return after.empty() ? previous->second - first_number == key_count : advance_key(after);
}

// Whether `cells`, which come from a line inside a quoted cell, could be a row of the same table as
// `first_cells`. If `compares_types`, a column that is numeric in `first_cells` must be numeric or
// missing in `cells`.
bool resembles_row(const std::vector<std::string_view>& cells,
                   const std::vector<std::string_view>& first_cells, char delimiter,
                   bool compares_types) {
  if (cells.size() != first_cells.size()) return false;
  // A leading delimiter suggests a line of source code that is indented with tabs.
  if (cells[0].empty() && !first_cells[0].empty()) return false;
  return std::ranges::equal(cells, first_cells, [&](std::string_view cell, std::string_view first) {
    // In prose a space follows each comma and semicolon.
    if (delimiter != '\t' && cell.starts_with(' ') && !first.starts_with(' ')) return false;
    return !compares_types || !parse_number<double>(first) || cell.empty() || cell == "NA" ||
           parse_number<double>(cell);
  });
}

// Whether `record` is long and is the only quoted cell of `block`. In a single-column file any line
// could be a row, so this is the only evidence of merged rows.
bool is_only_quoted_cell(const Record& record, std::string_view block) {
  constexpr std::uint64_t kMinLineCount = 8;
  const std::string_view before(block.begin(), record.text.begin());
  const std::string_view after(record.text.end(), block.end());
  return before.rfind("\n\"") == std::string_view::npos && !before.starts_with('"') &&
         !after.starts_with('"') && !after.contains("\n\"") && !record.text.contains("\n\n") &&
         !record.text.contains("\n\r\n") && count_newlines(record.text) >= kMinLineCount &&
         count_newlines(before) + count_newlines(after) >= kMinLineCount;
}

}  // namespace

bool is_data_row(const HeaderRow& header, std::string_view body) {
  const std::vector<SampledRow> rows = sample_rows(header, body);
  const std::string_view key = trim_blanks(header.names[0]);
  if (!key.empty() && is_key_name(key)) return false;
  const bool has_numeric_key = parse_number<double>(key).has_value();
  std::vector<double> numbers;
  bool has_booleans = false;
  bool has_names = false;
  for (const std::string& cell : header.names | std::views::drop(has_numeric_key ? 0 : 1)) {
    const std::string text = normalize_column_name(cell);
    if (const auto number = parse_cell_number(text)) {
      numbers.push_back(*number);
    } else if (text == "true" || text == "false") {
      has_booleans = true;
    } else if (!text.empty() && text != "na" && text != "null" && text != "none") {
      has_names = true;
    }
  }
  if (matches_key_sequence(key, rows)) return true;
  if (has_names) return false;
  if (has_booleans) return !is_key_name(key);
  if (numbers.empty()) return false;
  // pandas numbers its columns from 0.
  if (has_numeric_key && numbers[0] != 0) return true;
  return std::ranges::adjacent_find(numbers, std::greater_equal()) != numbers.end() ||
         !are_column_names(numbers, header, rows);
}

bool has_joined_key_column(const HeaderRow& header, std::string_view body) {
  if (header.dialect.delimiter == ',' || std::ranges::count(header.names[0], ',') != 1)
    return false;
  const std::vector<SampledRow> rows = sample_rows(header, body);
  return !rows.empty() && std::ranges::all_of(rows, [](const SampledRow& row) {
    const std::size_t comma_index = row[0].find(',');
    return comma_index != std::string::npos &&
           parse_number<double>(std::string_view(row[0]).substr(comma_index + 1));
  });
}

bool has_escaped_cells(const HeaderRow& header, std::string_view bytes) {
  if (!header.dialect.quoting || !bytes.contains('"')) return false;
  const auto is_escaped = [&](std::string_view cell) {
    if (!cell.starts_with('"')) return false;
    const std::string_view content = cell.substr(1, cell.size() - 2);
    return content.contains('"') ||
           (content.contains(header.dialect.delimiter) && !content.contains('\n'));
  };
  for (Record record; !bytes.empty(); bytes.remove_prefix(record.text.size())) {
    header.dialect.read(bytes, record);
    if (record.error == Record::Error::kNone && record.cells.size() == header.names.size() &&
        std::ranges::any_of(record.cells, is_escaped))
      return true;
  }
  return false;
}

bool has_merged_rows(const HeaderRow& header, const Record& record, std::string_view block,
                     bool has_escapes) {
  // A tab is rare in text, so this many lines with as many tabs as a row outweigh other evidence.
  constexpr std::size_t kConclusiveRowCount = 32;
  // This many lines suffice if they also have numbers in the same columns as a row.
  constexpr std::size_t kConclusiveTypedRowCount = 8;
  // One line that does not resemble a row is tolerated for every this many lines that do.
  constexpr std::size_t kRowsPerMismatch = 8;
  const char delimiter = header.dialect.delimiter;
  if (header.names.size() > 1 && has_ascending_keys(record, block, delimiter)) return true;
  if (has_escapes && (delimiter != '\t' || header.names.size() == 1)) return false;
  const std::size_t first_line_end = record.text.find('\n');
  std::vector<std::string_view> first_cells;
  simd::split(strip_trailing_cr(record.text.substr(0, first_line_end)), delimiter, first_cells);
  if (first_cells.size() != header.names.size()) return false;
  const bool compares_types =
      delimiter != '\t' || count_newlines(record.text) < kConclusiveRowCount;
  std::size_t row_count = 0;
  std::size_t wide_row_count = 0;
  std::size_t mismatch_count = 0;
  std::vector<std::string_view> cells;
  for_each_line(record.text.substr(first_line_end + 1), [&](std::string_view line, std::uint64_t) {
    if (is_blank(line)) return;
    cells.clear();
    simd::split(strip_trailing_cr(line), delimiter, cells);
    // Ignore the closing quote in the comparison.
    for (std::string_view& cell : cells) {
      if (cell.ends_with('"')) cell.remove_suffix(1);
    }
    // A program that writes no quotes also leaves tabs in its text unescaped, so a row may have
    // extra cells.
    const bool is_wide = delimiter == '\t' && cells.size() > first_cells.size();
    if (is_wide) cells.resize(first_cells.size());
    if (!resembles_row(cells, first_cells, delimiter, compares_types)) {
      ++mismatch_count;
    } else {
      ++(is_wide ? wide_row_count : row_count);
    }
  });
  if (mismatch_count * kRowsPerMismatch > row_count || wide_row_count > row_count) return false;
  if (header.names.size() == 1) return is_only_quoted_cell(record, block);
  const bool has_numbers = std::ranges::any_of(
      first_cells, [](std::string_view cell) { return parse_number<double>(cell).has_value(); });
  if (has_escapes)
    return row_count >= (has_numbers ? kConclusiveTypedRowCount : kConclusiveRowCount);
  return row_count >= (delimiter == '\t' ? 1 : 2);
}

}  // namespace tokenmill
