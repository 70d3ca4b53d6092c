#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tokenmill/base/warning.h"
#include "tokenmill/dataset/arrow_stream.h"

namespace tokenmill {

struct PackedExportOptions {
  /// The maximum token count of a row.
  std::uint32_t length = 0;
  /// The field to pack, as in LoaderOptions.
  std::optional<std::string> field;
  WarningHandler warn = print_warning;
};

/// Returns the samples of the loader's best-fit packing in TRL's layout: the int32 list columns
/// `input_ids`, `labels` and `seq_lengths`. Throws UsageError as a Loader does.
ArrowExport create_packed_export(const Dataset& dataset, const PackedExportOptions& options);

}  // namespace tokenmill
