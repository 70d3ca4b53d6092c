#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "json/json_scan.h"
#include "records/cell_writer.h"
#include "records/row_writers.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {
namespace {

void write_delimited(const TableView& view, std::size_t row, std::vector<Cell>& scratch,
                     CellWriter& out) {
  for (const TableView::Group& group : view.groups)
    out.write(read_group(group, row, scratch), group.width, group.uses_value_type_for_zeros);
  out.end_line();
}

// JSON has no non-finite numbers. NaN means a missing value and becomes null. Infinities become
// strings, so that they remain distinct from missing values.
constexpr json_scan::NonFiniteReplacements kNonFinite{"null", R"("Infinity")", R"("-Infinity")"};

void write_json_number(auto number, JsonWriter& json) {
  if (std::isfinite(number)) return json.value(number);
  if (std::isnan(number)) return json.raw(kNonFinite.nan);
  json.raw(number > 0 ? kNonFinite.infinity : kNonFinite.minus_infinity);
}

void write_json_line(const TableView& view, std::size_t row, std::vector<Cell>& scratch,
                     CellWriter& out) {
  JsonWriter json;
  json.object([&] {
    for (const TableView::Group& group : view.groups) {
      std::size_t column = 0;
      for_each_cell(read_group(group, row, scratch), group.width, group.uses_value_type_for_zeros,
                    [&]<class T>(const T& value) {
                      json.key(group.get_column_name(column++));
                      if constexpr (std::is_same_v<T, std::monostate>) {
                        json.raw("null");
                      } else if constexpr (std::is_same_v<T, JsonCell>) {
                        json.raw(json_scan::replace_non_finite(value.text, kNonFinite));
                      } else if constexpr (std::is_floating_point_v<T>) {
                        write_json_number(value, json);
                      } else {
                        json.value(value);
                      }
                    });
    }
  });
  out.text.append(json.take() + "\n");
}

TableWriteResult write_all_columns(const TableView& view, const TableWriteOptions& options,
                                   const WriteBytes& write) {
  constexpr std::size_t kCellsPerTask = std::size_t{32} << 10;
  const bool is_svmlight = options.format == TableFormat::kSvmlight;
  const bool is_delimited = !is_svmlight && options.format != TableFormat::kJsonl;
  if (!is_svmlight) view.check_unique_names();
  TableWriteResult result{
      .row_count = std::min<std::uint64_t>(view.row_count, options.limit.value_or(UINT64_MAX))};
  const WriteRow write_row =
      is_svmlight
          ? make_svmlight_writer(view, result.row_count, options.label)
          : std::bind_front(is_delimited ? write_delimited : write_json_line, std::cref(view));
  struct Task {
    CellWriter out;
    std::size_t begin = 0;
    std::size_t end = 0;
    std::vector<Cell> scratch;
  };
  std::size_t column_count = 0;
  for (const TableView::Group& group : view.groups) column_count += group.width;
  const std::size_t min_rows_per_task = is_svmlight ? 16 : 1;
  // Adding 1 avoids a division by zero for a table with no columns.
  const std::size_t rows_per_task = std::max(kCellsPerTask / (column_count + 1), min_rows_per_task);
  const std::size_t thread_count = view.find_chunk_end || result.row_count > rows_per_task
                                       ? resolve_thread_count(options.thread_count)
                                       : 1;
  const bool is_single_column = column_count == 1;
  std::vector<Task> tasks;
  while (tasks.size() < get_ordered_slot_count(thread_count))
    tasks.push_back({CellWriter(options.get_delimiter(), !options.raw_text, is_single_column)});
  const auto consume = [&](std::size_t slot) {
    write(tasks[slot].out.text.view());
    result.escaped_cell_count += tasks[slot].out.escaped_cell_count;
    tasks[slot].out.clear();
  };
  if (is_delimited && options.header) {
    for (const TableView::Group& group : view.groups) {
      for (std::size_t column = 0; column < group.width; ++column)
        tasks[0].out(group.get_column_name(column));
    }
    tasks[0].out.end_line();
    consume(0);
  }
  std::size_t next_row = 0;
  run_ordered(thread_count,
              {.produce =
                   [&](std::size_t slot) {
                     tasks[slot].begin = next_row;
                     tasks[slot].end = next_row =
                         std::min({result.row_count, next_row + rows_per_task,
                                   view.find_chunk_end ? view.find_chunk_end(next_row) : SIZE_MAX});
                     return tasks[slot].begin < next_row;
                   },
               .work =
                   [&](std::size_t slot, std::size_t) {
                     Task& task = tasks[slot];
                     for (std::size_t row = task.begin; row < task.end; ++row)
                       write_row(row, task.scratch, task.out);
                   },
               .consume = consume});
  return result;
}

}  // namespace

TableWriteResult write_table_view(const TableView& view, const TableWriteOptions& options,
                                  const WriteBytes& write) {
  return options.columns ? write_all_columns(view.select_columns(*options.columns), options, write)
                         : write_all_columns(view, options, write);
}

}  // namespace tokenmill
