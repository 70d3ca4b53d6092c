#pragma once

#include <functional>

#include "execution/block_encoder.h"

namespace tokenmill {

/// Reads, parses and encodes `slices` on `thread_count` threads, and passes the results to `sink`
/// in order, one call at a time. Throws DataError with the file and line of an invalid row, unless
/// the recipe skips such rows.
void encode_rows(const Job& job, std::span<const InputSlice> slices, std::size_t thread_count,
                 const std::function<void(const EncodedRows&)>& sink);

/// Like `encode_rows`, but feeds `slices` of one source to `fit_passes`, which has a pass or null
/// for each field. With `first_block_only`, reads one block. Returns the dropped row counts by
/// reason.
Counts fit_rows(const Job& job, std::span<const InputSlice> slices,
                std::span<FitPass* const> fit_passes, bool first_block_only);

/// Encodes the first block of each source, so that an invalid option throws before the job writes
/// or removes any file.
void try_first_rows(const Job& job, const std::function<void(const EncodedRows&)>& sink);

}  // namespace tokenmill
