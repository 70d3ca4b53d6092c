#include "records/cell_writer.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <functional>

#include "formats/csv/csv_dialect.h"
#include "text/numbers.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::size_t kMaxNumberLength = 32;

bool is_spreadsheet_formula(std::string_view cell) {
  if (cell.empty() || !std::string_view("=+-@\t\r").contains(cell[0])) return false;
  const auto number = parse_number<double>(cell);
  return !number || !std::isfinite(*number);
}

}  // namespace

void append_number(double number, Buffer<char>& out) {
  char* end = fmt::format_to(out.prepare_append(kMaxNumberLength), FMT_COMPILE("{}"),
                             std::isnan(number) ? std::abs(number) : number);
  // Python prints ".0" after a whole number, and uses an exponent from 1e16.
  if (std::abs(number) < 1e16 && number == static_cast<double>(static_cast<std::int64_t>(number)))
    end = std::copy_n(".0", 2, end);
  out.commit_append(end);
}

void append_number(std::int64_t number, Buffer<char>& out) {
  char* const start = out.prepare_append(kMaxNumberLength);
  out.commit_append(std::to_chars(start, start + kMaxNumberLength, number).ptr);
}

CellWriter::CellWriter(char delimiter, bool escapes_formulas, bool is_single_column)
    : delimiter_(delimiter),
      escapes_formulas_(escapes_formulas),
      is_single_column_(is_single_column) {
  if (std::isalnum(static_cast<unsigned char>(delimiter)) != 0 ||
      std::string_view("\"'\r\n.+-").contains(delimiter))
    throw UsageError("delimiter must not be a letter, digit, sign, period, quote or newline, got " +
                     quote(std::string_view(&delimiter, 1)));
}

void CellWriter::operator()(std::string_view cell) {
  const bool is_quoted = is_single_column_
                             ? !is_single_word(cell) || cell.contains(delimiter_)
                             : std::ranges::any_of(cell, [&](char c) {
                                 return c == delimiter_ || c == '"' || c == '\r' || c == '\n';
                               });
  // At worst every character is doubled, plus two quotes, an apostrophe and the delimiter.
  char* out = text.prepare_append((2 * cell.size()) + 4);
  if (is_quoted) *out++ = '"';
  if (escapes_formulas_ && is_spreadsheet_formula(cell)) {
    *out++ = '\'';
    ++escaped_cell_count;
  }
  for (const char character : cell) {
    *out++ = character;
    if (character == '"') *out++ = '"';
  }
  if (is_quoted) *out++ = '"';
  *out++ = delimiter_;
  text.commit_append(out);
}

void CellWriter::write(const Cells& cells, std::size_t width, bool uses_value_type_for_zeros) {
  for_each_cell(cells, width, uses_value_type_for_zeros, std::ref(*this));
}

void CellWriter::end_line() {
  // Readers skip a line of only empty cells, so quote its first cell.
  if (const std::string_view line = text.view().substr(line_start_);
      line.find_first_not_of(delimiter_) == std::string_view::npos) {
    const std::string quoted =
        "\"\"" + std::string(std::max<std::size_t>(line.size(), 1), delimiter_);
    text.resize(line_start_);
    text.append(quoted);
  }
  text[text.size() - 1] = '\n';
  line_start_ = text.size();
}

void CellWriter::clear() {
  text.clear();
  escaped_cell_count = line_start_ = 0;
}

std::vector<Cell> to_dense_cells(const Cells& cells, std::size_t width) {
  std::vector<Cell> dense_cells;
  for_each_cell(cells, width, /*uses_value_type_for_zeros=*/false, [&]<class T>(const T& value) {
    dense_cells.emplace_back(
        std::conditional_t<std::is_same_v<T, std::string_view>, std::string, T>(value));
  });
  return dense_cells;
}

}  // namespace tokenmill
