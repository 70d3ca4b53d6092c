#include "tokenmill/pipeline/prepare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/parallel.h"
#include "dataset/file_names.h"
#include "execution/dispatch.h"
#include "execution/fit.h"
#include "execution/job_warnings.h"
#include "execution/manifests.h"
#include "execution/output_directory.h"
#include "execution/row_stream.h"
#include "execution/unit_writer.h"
#include "formats/aligned_files.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Returns roughly how many threads one unit can keep busy, given that it is read and written
// sequentially. A compressed input is slower to read, so it keeps fewer threads busy.
std::size_t estimate_threads_per_unit(const Job& job) {
  return std::ranges::any_of(job.inputs.files,
                             [](const InputFile& file) { return file.get_expansion_factor() > 1; })
             ? 3
             : 8;
}

void write_units_locally(const Job& job, const std::vector<WorkUnit>& units,
                         std::span<const std::size_t> pending_indices, const JobRecord& record) {
  const std::size_t thread_count = resolve_thread_count(job.options.threads);
  const std::size_t concurrent_unit_count = std::clamp<std::size_t>(
      pending_indices.size(), 1, ((thread_count - 1) / estimate_threads_per_unit(job)) + 1);
  std::vector<std::size_t> unit_index_by_slot(get_ordered_slot_count(concurrent_unit_count));
  std::atomic<bool> failed = false;
  auto next_pending = pending_indices.begin();
  run_ordered(concurrent_unit_count,
              {.produce =
                   [&](std::size_t slot) {
                     if (failed || next_pending == pending_indices.end()) return false;
                     unit_index_by_slot[slot] = *next_pending++;
                     return true;
                   },
               .work =
                   [&](std::size_t slot, std::size_t thread_index) {
                     const std::size_t unit_index = unit_index_by_slot[slot];
                     try {
                       write_unit(job, record, units[unit_index], unit_index,
                                  (thread_count + thread_index) / concurrent_unit_count);
                     } catch (...) {
                       failed = true;
                       throw;
                     }
                   },
               .consume = [](std::size_t) {}});
}

// Writes the unfinished units in `unit_range`.
void write_units(const Job& job, const std::vector<WorkUnit>& units, IndexRange unit_range,
                 const OutputDirectory& directory) {
  const auto receipts = directory.read_receipts(unit_range);
  std::vector<std::size_t> pending_indices;
  for (std::size_t unit_index = 0; unit_index < units.size(); ++unit_index) {
    const bool is_pending = unit_index >= unit_range.begin && unit_index < unit_range.end &&
                            !receipts[unit_index - unit_range.begin];
    is_pending ? pending_indices.push_back(unit_index) : job.add_unit_progress(units[unit_index]);
  }
  if (pending_indices.empty()) return;
  (job.options.cluster != nullptr ? write_on_cluster : write_units_locally)(
      job, units, pending_indices, directory.get_record());
}

// The manifest is built only from the receipts found in the output, whichever process wrote them.
void finish_dataset(const Job& job, const std::vector<WorkUnit>& units,
                    OutputDirectory& directory) {
  directory.refresh_listing();
  std::vector<Receipt> receipts;
  std::vector<std::size_t> missing_indices;
  for (auto& receipt : directory.read_receipts({0, units.size()})) {
    receipt ? receipts.push_back(*std::move(receipt))
            : missing_indices.push_back(receipts.size() + missing_indices.size());
  }
  if (!missing_indices.empty()) {
    constexpr std::size_t kMaxListedShards = 10;
    const std::span listed_shards =
        std::span(missing_indices)
            .first(std::min<std::size_t>(missing_indices.size(), kMaxListedShards));
    throw DataError(
        fmt::format("{}: {} of {} shards are missing or incomplete ({}{}); rerun the parts or the "
                    "job that should write them, with the same options",
                    job.recipe.output.path, missing_indices.size(), units.size(),
                    fmt::join(listed_shards, ", "),
                    listed_shards.size() < missing_indices.size() ? ", ..." : ""));
  }
  directory.get_record().verify_ownership();
  write_manifests(job, units, std::move(receipts));
}

const Recipe& require_output_path(const Recipe* recipe) {
  if (recipe->output.path.empty()) recipe->fail("output.path", "output.path is missing");
  return *recipe;
}

// A job with its fields fitted, its units planned and its output directory locked.
struct OpenJob {
  OpenJob(const Recipe& recipe, const RunOptions& options, OutputDirectory::LockMode lock_mode)
      : job(require_output_path(&recipe), options),
        units(fit_and_plan(lock_mode)),
        directory(job, units.size(), lock_mode) {}

  std::vector<WorkUnit> fit_and_plan(OutputDirectory::LockMode lock_mode) {
    if (lock_mode != OutputDirectory::LockMode::kExclusive) job.check_inputs_are_files("parts");
    if (lock_mode != OutputDirectory::LockMode::kExclusive && job.options.overwrite)
      throw UsageError(
          "parts cannot overwrite; remove the previous output first, and run without `overwrite`");
    if (job.options.cluster != nullptr) job.check_inputs_are_files("workers");
    fit_fields(job);
    return job.plan_work_units();
  }

  Dataset clean_up_and_open() {
    directory.remove_temporary_files();
    Dataset dataset(job.recipe.output.path, job.storage, *job.recipe.field_types);
    warn_about_dataset(dataset, job.options.warn);
    return dataset;
  }

  Job job;
  std::vector<WorkUnit> units;
  OutputDirectory directory;
};

}  // namespace

DryRunReport try_recipe(const Recipe& recipe, const RunOptions& options) {
  Job job(require_output_path(&recipe), options);
  fit_fields(job, /*first_block_only=*/true);
  DryRunReport report{.file_count = job.inputs.files.size(),
                      .max_shard_count = job.plan_work_units().size()};
  for (const InputFile& file : job.inputs.files) report.input_bytes += file.status.size;
  try_first_rows(job, [&](const EncodedRows& rows) {
    report.dropped += rows.dropped;
    for (const EncodedRows::SplitRows& split : rows.splits)
      report.kept_count += split.origins.size();
    if (!report.first_reject && !rows.rejects.empty())
      report.first_reject = find_column_file(*rows.slice->file, rows.rejects[0].column).path + ":" +
                            std::to_string(rows.rejects[0].line) + ": " + rows.rejects[0].cause;
  });
  if (report.kept_count == 0 && report.first_reject) throw DataError(*report.first_reject);
  return report;
}

Dataset prepare(const Recipe& recipe, const RunOptions& options) {
  OpenJob open_job(recipe, options, OutputDirectory::LockMode::kExclusive);
  if (open_job.directory.is_finished()) return open_job.clean_up_and_open();
  try {
    write_units(open_job.job, open_job.units, {0, open_job.units.size()}, open_job.directory);
    finish_dataset(open_job.job, open_job.units, open_job.directory);
  } catch (...) {
    open_job.directory.roll_back_if_empty();
    throw;
  }
  return open_job.clean_up_and_open();
}

PartReport prepare_part(const Recipe& recipe, std::size_t part_index, std::size_t part_count,
                        const RunOptions& options) {
  if (part_count == 0 || part_index > part_count || part_count > kMaxUnitCount)
    throw UsageError(
        fmt::format("there is no part {}/{}; expected I/N, with N from 1 to 4 million and I from 0 "
                    "or 1 up to N",
                    part_index, part_count));
  const OpenJob open_job(recipe, options, OutputDirectory::LockMode::kShared);
  const std::size_t unit_count = open_job.units.size();
  // Part `part_count` is the same as part 0, so parts may be numbered from 0 or from 1.
  const IndexRange unit_range{unit_count * (part_index % part_count) / part_count,
                              unit_count * (part_index % part_count + 1) / part_count};
  if (!open_job.directory.is_finished())
    write_units(open_job.job, open_job.units, unit_range, open_job.directory);
  return {unit_range, unit_count};
}

Dataset finish_parts(const Recipe& recipe, const RunOptions& options) {
  OpenJob open_job(recipe, options, OutputDirectory::LockMode::kExclusiveAfterParts);
  if (!open_job.directory.is_finished())
    finish_dataset(open_job.job, open_job.units, open_job.directory);
  return open_job.clean_up_and_open();
}

}  // namespace tokenmill
