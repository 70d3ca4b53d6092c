#pragma once

#include "records/cell_writer.h"
#include "tokenmill/records/table_view.h"

namespace tokenmill {

using WriteRow = std::function<void(std::size_t row, std::vector<Cell>& scratch, CellWriter& out)>;

inline Cells read_group(const TableView::Group& group, std::size_t row,
                        std::vector<Cell>& scratch) {
  scratch.clear();
  return group.read(row, scratch);
}

/// Returns a writer of standard svmlight: the label, any `qid`, the features with zero-based
/// indices, and the other columns as a comment. `row_count` is the number of rows to be written.
/// `label` names the label column, which defaults to "label", or else "y". `view` must outlive the
/// writer. Throws UsageError.
WriteRow make_svmlight_writer(const TableView& view, std::size_t row_count,
                              const std::optional<std::string>& label);

}  // namespace tokenmill
