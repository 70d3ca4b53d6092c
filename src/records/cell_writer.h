#pragma once

#include <string_view>
#include <utility>

#include "tokenmill/base/buffer.h"
#include "tokenmill/records/cells.h"

namespace tokenmill {

/// Appends a number as Python prints it. A float is widened first.
void append_number(double number, Buffer<char>& out);
void append_number(std::int64_t number, Buffer<char>& out);

/// Calls `visit` with the value at `index`, as std::monostate, bool, int64, float, double, a string
/// view or a JsonCell.
template <class Column, class Visit>
void visit_cell(const Column& column, std::size_t index, const Visit& visit) {
  const auto visit_normalized = [&]<class T>(const T& value) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      visit(std::int64_t{value});
    } else if constexpr (std::is_same_v<T, std::string>) {
      visit(std::string_view(value));
    } else {
      visit(value);
    }
  };
  if constexpr (std::is_same_v<Column, std::span<const Cell>>) {
    std::visit(visit_normalized, column[index]);
  } else {
    visit_normalized(column[index]);
  }
}

/// Calls `visit` for each of `width` columns. A cell that sparse `cells` omit is passed as the
/// integer 0, or with `uses_value_type_for_zeros` as a zero of the values' type.
template <class Visit>
void for_each_cell(const Cells& cells, std::size_t width, bool uses_value_type_for_zeros,
                   const Visit& visit) {
  std::visit(
      [&](const auto& column) {
        const bool has_floats = uses_value_type_for_zeros &&
                                std::is_floating_point_v<std::remove_cvref_t<decltype(column[0])>>;
        for (std::size_t column_index = 0, value_index = 0; column_index < width; ++column_index) {
          if (!cells.indices || (value_index < column.size() &&
                                 std::cmp_equal((*cells.indices)[value_index], column_index))) {
            visit_cell(column, value_index++, visit);
          } else {
            has_floats ? visit(0.0) : visit(std::int64_t{0});
          }
        }
      },
      cells.values);
}

/// Writes the cells of delimited lines.
class CellWriter {
 public:
  /// With `escapes_formulas`, text that a spreadsheet would evaluate gets a leading apostrophe.
  /// With `is_single_column` the file contains no delimiter, so a reader may guess a different
  /// delimiter, and text that contains a likely delimiter is quoted. Throws UsageError for a
  /// `delimiter` that can occur in a number.
  CellWriter(char delimiter, bool escapes_formulas, bool is_single_column = false);

  void operator()(std::monostate /*absent*/) { text.push_back(delimiter_); }
  void operator()(bool value) { (*this)(std::string_view(value ? "True" : "False")); }
  void operator()(std::int64_t number) { add_number(number); }
  void operator()(double number) { add_number(number); }
  void operator()(const JsonCell& json) { (*this)(std::string_view(json.text)); }
  void operator()(std::string_view cell);
  void write(const Cells& cells, std::size_t width, bool uses_value_type_for_zeros = false);
  void write(const Cell& cell) { write({std::span(&cell, 1)}, 1); }
  void end_line();
  void clear();

  /// The output. Until `end_line`, every cell of the current line is followed by a delimiter.
  Buffer<char> text;
  /// The number of cells in `text` that got a leading apostrophe from `escapes_formulas`.
  std::uint64_t escaped_cell_count = 0;

 private:
  void add_number(auto number) {
    append_number(number, text);
    text.push_back(delimiter_);
  }

  char delimiter_;
  bool escapes_formulas_;
  bool is_single_column_;
  std::size_t line_start_ = 0;
};

}  // namespace tokenmill
