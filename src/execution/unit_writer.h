#pragma once

#include "execution/job_record.h"

namespace tokenmill {

/// Encodes `unit` into its shard, and saves its receipt. Idempotent, even if two calls for one unit
/// run concurrently.
void write_unit(const Job& job, const JobRecord& record, const WorkUnit& unit,
                std::size_t unit_index, std::size_t thread_count);

}  // namespace tokenmill
