#include "execution/fit.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.h"
#include "execution/dispatch.h"
#include "execution/row_stream.h"

namespace tokenmill {

Counts fit_units(const Job& job, std::span<const WorkUnit> units,
                 std::span<FitPass* const> fit_passes, bool first_block_only) {
  const bool needs_held_out_rows = std::ranges::any_of(fit_passes, [](const FitPass* fit_pass) {
    return fit_pass != nullptr && fit_pass->needs_validation_rows();
  });
  std::vector<std::vector<InputSlice>> slices_by_source(job.recipe.sources.size());
  for (const WorkUnit& unit : units) {
    for (const InputSlice& slice : unit)
      slices_by_source[job.get_source_index(*slice.file)].push_back(slice);
  }
  Counts dropped;
  for (std::size_t source_index = 0; source_index < slices_by_source.size(); ++source_index) {
    if (!slices_by_source[source_index].empty() &&
        (needs_held_out_rows || !job.is_validation_source(source_index)))
      dropped += fit_rows(job, slices_by_source[source_index], fit_passes, first_block_only);
  }
  return dropped;
}

Counts run_fit_pass(const Job& job, std::span<FitPass* const> fit_passes, bool first_block_only) {
  const std::vector<WorkUnit> units = job.plan_work_units();
  std::vector<FitPass*> local_passes(fit_passes.begin(), fit_passes.end());
  Counts dropped;
  for (std::size_t field_index = 0;
       field_index < local_passes.size() && job.options.cluster != nullptr && !first_block_only;
       ++field_index) {
    if (local_passes[field_index] == nullptr ||
        !local_passes[field_index]->supports_partial_counts())
      continue;
    dropped = count_on_cluster(job, units, field_index);
    local_passes[field_index] = nullptr;
  }
  return std::ranges::any_of(local_passes, std::identity())
             ? fit_units(job, units, local_passes, first_block_only)
             : dropped;
}

void fit_fields(Job& job, bool first_block_only) {
  std::vector<FitPass*> fit_passes;
  bool needs_fit = false;
  for (const auto& field : job.fields) {
    if (fit_passes.emplace_back(field->get_fit_pass()) == nullptr) continue;
    needs_fit = true;
    if (!job.are_all_inputs_regular_files())
      job.recipe.fail(
          "fields." + field->get_name() + ".",
          fmt::format(
              "the field {} must read the data twice, which is impossible for a pipe or in-memory "
              "data; use files as input, or provide the field's vocabulary or schema",
              quote(field->get_name())));
  }
  if (!needs_fit) return;
  run_fit_pass(job, fit_passes, first_block_only);
  if (job.options.progress != nullptr)
    job.options.progress->total_bytes += job.options.progress->processed_bytes;
  for (const auto& field : job.fields) {
    if (field->get_fit_pass() == nullptr) continue;
    add_error_location(job.recipe, "fields." + field->get_name() + ".",
                       [&] { field->finish_fit(resolve_thread_count(job.options.threads)); });
    job.fitted_fields.push_back(field.get());
  }
}

}  // namespace tokenmill
