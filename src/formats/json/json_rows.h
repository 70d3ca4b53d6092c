#pragma once

#include <cstdint>
#include <string_view>

#include "formats/row_format.h"

namespace tokenmill {

/// Parses the JSON `text` and appends it to `rows`, or records it as a bad row. The row is an
/// object, or a string if there is one column. `text` must be followed by Block::kPadding readable
/// bytes. `hint` is appended to the error if `text` looks like part of a larger document.
void add_json_row(std::string_view text, std::uint64_t line, const ColumnRequests& columns,
                  std::string_view hint, RowBatch& rows);

}  // namespace tokenmill
