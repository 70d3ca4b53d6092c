#pragma once

#include "tokenmill/dataset/dataset.h"
#include "tokenmill/records/table_view.h"

namespace tokenmill {

/// Returns a typed view of `row`, which must contain numbers or Booleans.
Values to_values(const ArrayRow& row, LogicalType logical_type = LogicalType::kNumbers);

/// Moves `cell` into `scratch`, and returns a view of it.
inline Cells make_single_cell(Cell cell, std::vector<Cell>& scratch) {
  return {std::span<const Cell>(&scratch.emplace_back(std::move(cell)), 1)};
}

/// Returns a view of the columns that the readers of `fields` provide. The view must not outlive
/// `dataset`.
TableView make_table_view(const Dataset& dataset, std::span<const StoredField> fields);

}  // namespace tokenmill
