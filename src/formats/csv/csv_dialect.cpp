#include "formats/csv/csv_dialect.h"

#include <algorithm>
#include <cctype>

#include "simd/kernels.h"
#include "text/lines.h"

namespace tokenmill {
namespace {

constexpr auto kNotFound = std::string_view::npos;

// Returns the offset after the closing quote that matches the opening quote at `offset`, or
// kNotFound.
std::size_t find_quoted_end(std::string_view bytes, std::size_t offset) {
  while ((offset = bytes.find('"', offset + 1)) != kNotFound) {
    ++offset;
    if (offset == bytes.size() || bytes[offset] != '"') return offset;
  }
  return kNotFound;
}

}  // namespace

std::size_t CsvDialect::Record::count_filled_cells() const {
  return std::ranges::count_if(
      cells, [](std::string_view cell) { return cell.find_first_not_of(" \t") != kNotFound; });
}

void CsvDialect::read(std::string_view bytes, Record& record) const {
  record.cells.clear();
  record.error = Record::Error::kNone;
  const auto find_line_end = [&](std::size_t offset) {
    return std::min(bytes.find('\n', offset), bytes.size());
  };
  std::size_t line_end = find_line_end(0);
  if (const std::string_view line = bytes.substr(0, line_end);
      !skips_initial_space && (!quoting || line.find('"') == kNotFound)) {
    record.text = bytes.substr(0, line_end + 1);
    return simd::split(strip_trailing_cr(line), delimiter, record.cells);
  }
  for (std::size_t begin = 0;;) {
    const bool is_quoted = quoting && begin < line_end && bytes[begin] == '"';
    const std::size_t unquoted_begin = is_quoted ? find_quoted_end(bytes, begin) : begin;
    if (unquoted_begin == kNotFound) {
      record.error = Record::Error::kOpenQuote;
      record.text = bytes;
      return;
    }
    if (unquoted_begin > line_end) line_end = find_line_end(unquoted_begin);
    const std::size_t end =
        std::min(bytes.substr(0, line_end).find(delimiter, unquoted_begin), line_end);
    std::string_view cell = bytes.substr(begin, end - begin);
    if (end == line_end) cell = strip_trailing_cr(cell);
    if (is_quoted && cell.size() != unquoted_begin - begin)
      record.error = Record::Error::kTextAfterQuote;
    record.cells.push_back(cell);
    if (end == line_end) break;
    begin = end + (skips_initial_space && end + 1 < line_end && bytes[end + 1] == ' ' ? 2 : 1);
  }
  record.text = bytes.substr(0, line_end + 1);
}

// Searches only for quotes, rather than splitting cells, because this function runs on one thread
// before the blocks are parsed in parallel.
std::size_t CsvDialect::find_complete_records_end(std::string_view bytes) const {
  std::size_t end = 0;
  for (std::size_t offset = 0; offset < bytes.size();) {
    const std::size_t quote_offset = quoting ? bytes.find('"', offset) : kNotFound;
    const std::size_t line_end = bytes.substr(offset, quote_offset - offset).rfind('\n');
    if (line_end != kNotFound) end = offset + line_end + 1;
    if (quote_offset == kNotFound) break;
    const bool opens_cell =
        quote_offset == end || bytes[quote_offset - 1] == delimiter ||
        (skips_initial_space && quote_offset > 1 && bytes[quote_offset - 1] == ' ' &&
         bytes[quote_offset - 2] == delimiter);
    offset = opens_cell ? find_quoted_end(bytes, quote_offset) : quote_offset + 1;
  }
  return end;
}

std::string_view CsvDialect::unquote_cell(std::string_view cell, std::string& scratch) const {
  if (!quoting || !cell.starts_with('"')) return cell;
  cell = cell.substr(1, cell.size() - 2);
  std::size_t quote_offset = cell.find('"');
  if (quote_offset == kNotFound) return cell;
  scratch.clear();
  for (; quote_offset != kNotFound; quote_offset = cell.find('"')) {
    scratch.append(cell.substr(0, quote_offset + 1));
    cell.remove_prefix(quote_offset + 2);
  }
  return scratch.append(cell);
}

bool is_single_word(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
  });
}

std::vector<std::string> split_cells(std::string_view record, char delimiter) {
  CsvDialect dialect{delimiter, true};
  CsvDialect::Record parsed;
  dialect.read(record, parsed);
  if (parsed.error != CsvDialect::Record::Error::kNone ||
      parsed.cells.back().end() != record.end()) {
    dialect.quoting = false;
    parsed.cells.clear();
    simd::split(record, delimiter, parsed.cells);
  }
  std::vector<std::string> cells;
  cells.reserve(parsed.cells.size());
  std::string scratch;
  for (const std::string_view cell : parsed.cells)
    cells.emplace_back(dialect.unquote_cell(cell, scratch));
  return cells;
}

}  // namespace tokenmill
