#include <fmt/format.h>

#include "base/parallel.h"
#include "base/scope_exit.h"
#include "execution/dispatch.h"
#include "execution/fit.h"
#include "execution/tokenizer_training_sink.h"
#include "execution/unit_writer.h"
#include "text/containers/partial_counts.h"
#include "tokenmill/pipeline/cluster.h"

namespace tokenmill {

struct Worker::State {
  State(Json job_spec, RunOptions run_options, const FieldRegistry& field_types)
      : revision_scope(read_pins(job_spec)),
        options(std::move(run_options)),
        recipe(Recipe::from_json(job_spec["recipe"], field_types)),
        job(recipe, options, make_field_override(job_spec), job_spec["inputs"]),
        units(job.plan_work_units()),
        counted_field_index(job_spec.find<std::size_t>("counts")) {
    if (counted_field_index) return;
    for (const auto& field : job.fields) {
      if (field->get_fit_pass() != nullptr) field->restore_fit(job_spec["fits"][field->get_name()]);
    }
    if (record.emplace(job, units.size()).get_checksum() != job_spec["checksum"].string())
      throw UsageError(
          "a worker's tokenizer, vocabulary, template or version of tokenmill is not the driver's; "
          "make them the same on every node");
    record->set_stored_id(job_spec["stored_id"].string());
  }

  static RevisionScope::Pins read_pins(Json job_spec) {
    RevisionScope::Pins pins;
    job_spec["revision_pins"].read(pins);
    return pins;
  }

  std::unique_ptr<Field> make_field_override(Json job_spec) {
    const auto trainer_json = job_spec.find("training");
    if (!trainer_json) return nullptr;
    return std::make_unique<TokenizerTrainingSink>(recipe.fields.at(0),
                                                   trainer.emplace(*trainer_json));
  }

  [[nodiscard]] std::string count_task(IndexRange task, std::size_t field_index) const {
    std::vector<FitPass*> fit_passes(job.fields.size());
    fit_passes.at(field_index) = job.fields[field_index]->get_fit_pass();
    PartialCounts partial_counts;
    for (const auto& [reason, row_count] :
         fit_units(job, std::span(units).subspan(task.begin, task.size()), fit_passes))
      partial_counts.totals[std::string(kDroppedPrefix) + reason] = row_count;
    fit_passes[field_index]->take_partial_counts(partial_counts);
    return partial_counts.serialize();
  }

  // Pins each branch of a versioned input repository to the commit that the driver resolved.
  RevisionScope revision_scope;
  RunOptions options;
  Recipe recipe;
  std::optional<TokenizerTrainer> trainer;
  Job job;
  std::vector<WorkUnit> units;
  // Exactly one of the next two members is set: the index of the field whose fit pass the worker
  // runs, or the record of the job whose shards it writes.
  std::optional<std::size_t> counted_field_index;
  std::optional<JobRecord> record;
};

Worker::Worker(std::string_view job_spec, RunOptions options, const FieldRegistry& field_types)
    : state_(std::make_unique<State>(JsonDocument(job_spec, "the job").get_root(),
                                     std::move(options), field_types)) {}

Worker::~Worker() = default;

std::string Worker::run(IndexRange task) {
  const State& state = *state_;
  if (task.begin > task.end || task.end > state.units.size())
    throw UsageError(fmt::format("the task's units [{}, {}) are not within the job's {} units",
                                 task.begin, task.end, state.units.size()));
  const ScopeExit close_readers([&] { state.job.reader_factory->close_idle_readers(); });
  if (state.counted_field_index) return state.count_task(task, *state.counted_field_index);
  for (std::size_t unit_index = task.begin; state.record && unit_index < task.end; ++unit_index)
    write_unit(state.job, *state.record, state.units[unit_index], unit_index,
               resolve_thread_count(state.options.threads));
  return "";
}

std::string merge_partial_counts(std::span<const std::string_view> serialized_counts) {
  PartialCounts merged_counts;
  for (const std::string_view serialized : serialized_counts)
    merged_counts.merge_serialized(serialized);
  return merged_counts.serialize();
}

}  // namespace tokenmill
