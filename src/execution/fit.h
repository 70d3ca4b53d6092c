#pragma once

#include "execution/job.h"

namespace tokenmill {

/// Feeds the training rows to `fit_passes`, which has a pass or null for each field. With
/// `first_block_only`, reads only the first block of each source. Returns the dropped row counts by
/// reason.
Counts run_fit_pass(const Job& job, std::span<FitPass* const> fit_passes,
                    bool first_block_only = false);

/// Like `run_fit_pass`, but reads only `units`, and always in this process.
Counts fit_units(const Job& job, std::span<const WorkUnit> units,
                 std::span<FitPass* const> fit_passes, bool first_block_only = false);

/// Fits each field that must see the data before it can encode. Throws UsageError if there is such
/// a field and the input cannot be read twice. `first_block_only` is as in `run_fit_pass`.
void fit_fields(Job& job, bool first_block_only = false);

}  // namespace tokenmill
