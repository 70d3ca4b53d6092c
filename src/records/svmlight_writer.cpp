#include <fmt/format.h>

#include <algorithm>

#include "records/row_writers.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {
namespace {

using Groups = std::vector<const TableView::Group*>;

// Appends `value` if it is a number, and returns true if it was appended.
template <class T>
bool append_if_number(const T& value, Buffer<char>& out) {
  if constexpr (std::is_arithmetic_v<T>)
    append_number(
        static_cast<std::conditional_t<std::is_integral_v<T>, std::int64_t, double>>(value), out);
  return std::is_arithmetic_v<T>;
}

// A dense row omits its zeros, except -0.0. A sparse row keeps its explicit zeros.
template <class T>
bool is_omitted_zero(const T& value, const Cells& cells) {
  if constexpr (std::is_arithmetic_v<T>)
    return value == 0 && !std::signbit(value) && !cells.indices;
  return false;
}

// Returns true if the line for `cells` gets an index:value pair for `column`.
bool writes_feature(const Cells& cells, std::size_t column) {
  if (cells.indices)
    return std::ranges::binary_search(*cells.indices, static_cast<std::int32_t>(column));
  bool is_present = false;
  std::visit(
      [&](const auto& values) {
        visit_cell(values, column,
                   [&](const auto& value) { is_present = !is_omitted_zero(value, cells); });
      },
      cells.values);
  return is_present;
}

bool is_feature_never_written(const TableView::Group& group, std::size_t column,
                              std::size_t row_count) {
  std::vector<Cell> scratch;
  for (std::size_t row = 0; row < row_count; ++row) {
    if (writes_feature(read_group(group, row, scratch), column)) return false;
  }
  return true;
}

// Writes each row as an svmlight line. With `uses_value_type_for_zeros=false`, a cell that a sparse
// group omits is written as 0, not 0.0.
class SvmlightWriter {
 public:
  SvmlightWriter(const TableView& view, std::size_t output_row_count,
                 const std::optional<std::string>& label) {
    for (const TableView::Group& group : view.groups)
      (group.has_features ? features_ : comments_).push_back(&group);
    label_ = take_column(label.value_or("label"));
    if (label_ == nullptr && !label) label_ = take_column("y");
    query_id_ = take_column("qid");
    if (features_.empty())
      throw UsageError("svmlight needs feature columns, and the table has none");
    find_empty_boundary_columns(output_row_count);
    if (label_ != nullptr) return;
    if (label) throw UsageError(fmt::format("no column {} to use as the label", quote(*label)));
    // Without a label column each row gets the label 0. That is an error if a numeric column other
    // than the row key or the weight might be the intended label.
    std::vector<Cell> scratch;
    for (const TableView::Group* group : view.row_count > 0 ? comments_ : Groups()) {
      bool is_number = false;
      for_each_cell(read_group(*group, 0, scratch), group->width,
                    /*uses_value_type_for_zeros=*/false,
                    [&]<class T>(const T&) { is_number |= std::is_arithmetic_v<T>; });
      if (is_number && group->group_name != "key" && group->get_column_name(0) != "weight")
        throw UsageError(
            fmt::format("svmlight starts with a label; name its column, such as {}, with `label`",
                        quote(group->get_column_name(0))));
    }
  }

  void operator()(std::size_t row, std::vector<Cell>& scratch, CellWriter& writer) const {
    Buffer<char>& out = writer.text;
    label_ != nullptr ? write_number(*label_, row, scratch, out) : out.push_back('0');
    if (query_id_ != nullptr &&
        to_dense_cells(read_group(*query_id_, row, scratch), 1)[0] != Cell()) {
      out.append(std::string_view(" qid:"));
      write_number(*query_id_, row, scratch, out);
    }
    if (row == 0 && is_first_column_empty_) write_zero(0, out);
    std::size_t first_column = 0;
    for (const TableView::Group* group : features_) {
      write_features(*group, read_group(*group, row, scratch),
                     std::exchange(first_column, first_column + group->width), row, out);
    }
    if (row == 0 && is_last_column_empty_) write_zero(first_column - 1, out);
    if (!comments_.empty()) out.append(std::string_view(" #"));
    for (const TableView::Group* group : comments_)
      for_each_cell(read_group(*group, row, scratch), group->width,
                    /*uses_value_type_for_zeros=*/false,
                    [&](const auto& value) { write_comment(value, out); });
    out.push_back('\n');
  }

 private:
  // Readers infer the width from the highest index, and some readers use the lowest index to detect
  // one-based indices. So the first row gets an explicit zero for a first or last column that no
  // row has.
  void find_empty_boundary_columns(std::size_t row_count) {
    std::erase_if(features_, [](const TableView::Group* group) { return group->width == 0; });
    if (features_.empty()) return;
    const TableView::Group& last = *features_.back();
    is_first_column_empty_ = is_feature_never_written(*features_.front(), 0, row_count);
    is_last_column_empty_ = (features_.size() > 1 || last.width > 1) &&
                            is_feature_never_written(last, last.width - 1, row_count);
  }

  static void write_zero(std::size_t index, Buffer<char>& out) {
    out.append(fmt::format(" {}:0", index));
  }

  // Removes the single-column group `name` from `comments_` and returns it, or returns null.
  const TableView::Group* take_column(const std::string& name) {
    const auto match = std::ranges::find_if(comments_, [&](const TableView::Group* group) {
      return group->width == 1 && group->get_column_name(0) == name;
    });
    if (match == comments_.end()) return nullptr;
    const TableView::Group* group = *match;
    comments_.erase(match);
    return group;
  }

  [[noreturn]] static void throw_not_a_number(const TableView::Group& group, std::size_t column,
                                              std::size_t row) {
    throw DataError(
        fmt::format("row {}: the column {} has no number, which svmlight needs; use csv", row,
                    quote(group.get_column_name(column))));
  }

  static void write_number(const TableView::Group& group, std::size_t row,
                           std::vector<Cell>& scratch, Buffer<char>& out) {
    for_each_cell(read_group(group, row, scratch), /*width=*/1, /*uses_value_type_for_zeros=*/false,
                  [&](const auto& value) {
                    if (!append_if_number(value, out)) throw_not_a_number(group, 0, row);
                  });
  }

  static void write_features(const TableView::Group& group, const Cells& cells,
                             std::size_t first_column, std::size_t row, Buffer<char>& out) {
    std::visit(
        [&](const auto& values) {
          for (std::size_t value_index = 0; value_index < values.size(); ++value_index) {
            visit_cell(values, value_index, [&](const auto& value) {
              const std::size_t column =
                  cells.indices ? (*cells.indices)[value_index] : value_index;
              if (is_omitted_zero(value, cells)) return;
              out.push_back(' ');
              append_number(static_cast<std::int64_t>(first_column + column), out);
              out.push_back(':');
              if (!append_if_number(value, out)) throw_not_a_number(group, column, row);
            });
          }
        },
        cells.values);
  }

  // Text that is empty or has whitespace or quotes is written as a JSON string.
  template <class T>
  static void write_comment(const T& value, Buffer<char>& out) {
    out.push_back(' ');
    if constexpr (std::is_same_v<T, std::string_view>) {
      const bool is_plain = !value.empty() && std::ranges::none_of(value, [](unsigned char c) {
        return c <= ' ' || c == '"';
      });
      is_plain ? out.append(value) : out.append(to_json(value));
    } else if constexpr (std::is_same_v<T, JsonCell>) {
      out.append(value.text);
    } else if (!append_if_number(value, out)) {
      out.append(std::string_view("null"));
    }
  }

  const TableView::Group* label_;
  const TableView::Group* query_id_;
  Groups features_;
  // The columns that are written after "#": all but the label, the query id and the features.
  Groups comments_;
  bool is_first_column_empty_ = false;
  bool is_last_column_empty_ = false;
};

}  // namespace

WriteRow make_svmlight_writer(const TableView& view, std::size_t row_count,
                              const std::optional<std::string>& label) {
  return SvmlightWriter(view, row_count, label);
}

}  // namespace tokenmill
