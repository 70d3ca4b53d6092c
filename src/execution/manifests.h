#pragma once

#include <vector>

#include "execution/job.h"
#include "execution/receipt.h"

namespace tokenmill {

/// Finishes a job whose units are all done. Writes the fields' files and a manifest for each split,
/// the top-level manifest last. Throws DataError if no row was kept.
void write_manifests(const Job& job, const std::vector<WorkUnit>& units,
                     std::vector<Receipt> receipts);

/// Returns the manifest entry of a field, without its counts and notes. The entry must not outlive
/// `job`.
FieldEntry make_field_entry(const Job& job, std::size_t field_index);

}  // namespace tokenmill
