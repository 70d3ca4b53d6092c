#pragma once

#include "execution/job.h"

/// The warnings of jobs. Each goes to `RunOptions::warn`.
namespace tokenmill {

/// Warns if the job's input directories hold files that it does not read.
void warn_about_unread_files(const Job& job);
/// Warns if `dropped`, a count of rows by reason, includes bad rows. It is for jobs that write no
/// rejects file.
void warn_about_invalid_rows(const Counts& dropped, const WarningHandler& warn);
/// Emits the warnings of a finished dataset. They come from its manifest, so they are the same
/// whether the job ran in one process, ran in parts, or had already finished before this run.
void warn_about_dataset(const Dataset& dataset, const WarningHandler& warn);

}  // namespace tokenmill
