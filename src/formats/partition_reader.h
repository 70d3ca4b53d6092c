#pragma once

#include <memory>

#include "formats/row_reader.h"

namespace tokenmill {

/// Whether the Hive partitions of `file` can provide a value for any of `columns`.
bool reads_partitions(const InputFile& file, const ColumnRequests& columns);

/// Returns `columns` as they are requested from the content of `file`: a column that a Hive
/// partition provides becomes optional.
ColumnRequests get_file_columns(const InputFile& file, ColumnRequests columns);

/// Returns a reader that adds the Hive partition values of `file` to the rows of `reader`. `reader`
/// must read the columns that `get_file_columns` returns. A row whose own value differs from its
/// partition's is a bad row that cannot be skipped. `file` and `columns` must outlive the blocks
/// that are read.
std::unique_ptr<RowReader> add_partition_columns(std::unique_ptr<RowReader> reader,
                                                 const InputFile& file,
                                                 const ColumnRequests& columns);

}  // namespace tokenmill
