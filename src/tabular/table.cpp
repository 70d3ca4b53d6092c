#include "tokenmill/tabular/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tokenmill/base/error.h"
#include "tokenmill/tabular/instance.h"

namespace tokenmill::tabular {

void RecordTable::validate() const {
  const std::size_t width = schema.width.value();
  const std::size_t value_count = count_values(features);
  if (!row_offsets) {
    if (value_count == row_count * width) return;
    throw DataError(fmt::format("the rows have {} features, and the header {} (width_mismatch)",
                                value_count / std::max<std::size_t>(row_count, 1), width));
  }
  const std::span offsets = *row_offsets;
  if (offsets.size() != row_count + 1 || offsets[0] != 0 || !std::ranges::is_sorted(offsets) ||
      std::cmp_not_equal(offsets.back(), value_count) || indices.size() != value_count)
    throw DataError("the row offsets of the sparse features are inconsistent with their values");
  for (std::size_t row = 0; row < row_count; ++row) {
    const std::span row_indices = get_features(row).indices.value();
    if (!row_indices.empty() &&
        (row_indices.front() < 0 || std::cmp_greater_equal(row_indices.back(), width) ||
         std::ranges::adjacent_find(row_indices, std::greater_equal()) != row_indices.end()))
      throw DataError(fmt::format(
          "row {}: its indices must be strictly ascending and in [0, {}) (index_out_of_range)", row,
          width));
  }
}

Cells RecordTable::get_features(std::size_t row) const {
  if (!row_offsets)
    return {slice_values(features, row * schema.width.value(), schema.width.value())};
  const std::size_t first_entry_index = (*row_offsets)[row];
  const std::size_t entry_count = (*row_offsets)[row + 1] - first_entry_index;
  return {slice_values(features, first_entry_index, entry_count),
          indices.subspan(first_entry_index, entry_count)};
}

TableView RecordTable::make_table_view() const {
  validate();
  const RecordColumns columns(schema,
                              {match_ids.has_value(), labels.has_value(), weights.has_value()});
  // Without keys, each row's key is its index.
  const auto make_reader = [&](const std::optional<Values>& values, std::string_view name,
                               bool is_key = false) -> RecordColumns::ReadCells {
    if (values && count_values(*values) != row_count)
      throw UsageError(
          fmt::format("there are {} {}, and {} rows", count_values(*values), name, row_count));
    return [=](std::size_t row, std::vector<Cell>& scratch) {
      if (values) return Cells{slice_values(*values, row, 1)};
      Cell& cell = scratch.emplace_back();
      if (is_key) cell = static_cast<std::int64_t>(row);
      return Cells{std::span<const Cell>(&cell, 1)};
    };
  };
  TableView view = columns.make_table_view(
      schema, row_count, make_reader(keys, "keys", /*is_key=*/true),
      {make_reader(match_ids, "match ids"), make_reader(labels, "labels"),
       make_reader(weights, "weights")},
      [table = *this](std::size_t row, std::vector<Cell>&) { return table.get_features(row); });
  view.groups.back().uses_value_type_for_zeros = is_logically_dense;
  return view;
}

}  // namespace tokenmill::tabular
