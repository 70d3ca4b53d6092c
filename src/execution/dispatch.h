#pragma once

#include "execution/job_record.h"

/// The driver side of a job on a cluster. Both functions throw UsageError if an input is a pipe.
namespace tokenmill {

/// `PartialCounts::totals` stores the number of rows dropped for a reason under the key
/// `kDroppedPrefix + reason`.
inline constexpr std::string_view kDroppedPrefix = "dropped ";

/// Runs the fit pass of one field on the workers. Returns the dropped row counts by reason.
Counts count_on_cluster(const Job& job, const std::vector<WorkUnit>& units,
                        std::size_t field_index);

/// Writes the shards and the receipts of the units at `pending_indices` on the workers.
void write_on_cluster(const Job& job, const std::vector<WorkUnit>& units,
                      std::span<const std::size_t> pending_indices, const JobRecord& record);

}  // namespace tokenmill
