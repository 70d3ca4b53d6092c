#include "execution/dispatch.h"

#include <numeric>

#include "text/containers/partial_counts.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/pipeline/cluster.h"

namespace tokenmill {
namespace {

// Each unit is its own task, unless it starts more than `shard_size` bytes into a sequential file,
// which a worker would have to read from its start. Such a unit joins the task of the preceding
// unit, if that unit is also pending.
std::vector<IndexRange> group_into_tasks(const Job& job, const std::vector<WorkUnit>& units,
                                         std::span<const std::size_t> pending_indices) {
  std::vector<IndexRange> tasks;
  for (const std::size_t unit_index : pending_indices) {
    const InputSlice& first_slice = units[unit_index].front();
    const bool extends_last_task = !tasks.empty() && tasks.back().end == unit_index &&
                                   first_slice.file->is_sequential() &&
                                   first_slice.begin > job.recipe.output.shard_size;
    if (!extends_last_task) tasks.push_back({unit_index, unit_index});
    ++tasks.back().end;
  }
  return tasks;
}

std::string serialize_job(const Job& job, const std::function<void(JsonWriter&)>& write_members) {
  Recipe recipe = job.recipe;
  if (!recipe.output.path.empty()) recipe.output.path = to_absolute_path(recipe.output.path);
  JsonWriter out;
  out.object([&] {
    out.member("recipe", recipe);
    out.member("revision_pins", RevisionScope::get_pins());
    out.key("inputs").object([&] {
      auto file = job.inputs.files.begin();
      for (std::size_t source_index = 0; source_index < recipe.sources.size(); ++source_index) {
        out.key(recipe.sources[source_index].name).array([&] {
          for (; file != job.inputs.files.end() && job.get_source_index(*file) == source_index;
               ++file)
            out.value(*file);
        });
      }
    });
    write_members(out);
  });
  return out.take();
}

std::string run_on_cluster(const Job& job, const std::vector<WorkUnit>& units,
                           std::span<const std::size_t> pending_indices, bool returns_counts,
                           const std::function<void(JsonWriter&)>& write_members) {
  job.check_inputs_are_files("workers");
  const std::vector<IndexRange> tasks = group_into_tasks(job, units, pending_indices);
  std::size_t reported_count = 0;
  const auto report_progress = [&](std::size_t done_count) {
    check_cancelled();
    for (; reported_count < done_count; ++reported_count) {
      for (std::size_t unit_index = tasks[reported_count].begin;
           unit_index < tasks[reported_count].end; ++unit_index)
        job.add_unit_progress(units[unit_index]);
    }
  };
  return job.options.cluster->run(
      {serialize_job(job, write_members), tasks, returns_counts, report_progress});
}

}  // namespace

Counts count_on_cluster(const Job& job, const std::vector<WorkUnit>& units,
                        std::size_t field_index) {
  std::vector<std::size_t> unit_indices(units.size());
  std::ranges::iota(unit_indices, 0);
  PartialCounts merged_counts;
  merged_counts.merge_serialized(
      run_on_cluster(job, units, unit_indices, /*returns_counts=*/true, [&](JsonWriter& out) {
        out.member("counts", field_index);
        if (job.has_field_override) job.fields[0]->write_manifest_entry(out);
      }));
  job.fields[field_index]->get_fit_pass()->add_partial_counts(merged_counts);
  Counts dropped;
  for (const auto& [name, count] : merged_counts.totals) {
    if (name.starts_with(kDroppedPrefix)) dropped[name.substr(kDroppedPrefix.size())] = count;
  }
  return dropped;
}

void write_on_cluster(const Job& job, const std::vector<WorkUnit>& units,
                      std::span<const std::size_t> pending_indices, const JobRecord& record) {
  run_on_cluster(job, units, pending_indices, /*returns_counts=*/false, [&](JsonWriter& out) {
    out.member("checksum", record.get_checksum());
    out.member("stored_id", record.get_stored_id());
    out.key("fits").object([&] {
      for (const Field* field : job.fitted_fields)
        out.key(field->get_name()).raw(field->get_stored_files().at(0).bytes);
    });
  });
}

}  // namespace tokenmill
