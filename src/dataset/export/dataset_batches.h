#pragma once

#include <memory>

#include "tokenmill/dataset/arrow_stream.h"

namespace tokenmill::exporters {

/// Returns the rows of `dataset` as record batches, with the contract of ArrowExport's constructor.
std::unique_ptr<const RecordBatchSource> open_dataset_batches(const Dataset& dataset,
                                                              ArrowExportOptions options);

}  // namespace tokenmill::exporters
