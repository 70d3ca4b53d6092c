#include "execution/manifests.h"

#include <fmt/format.h>

#include <algorithm>

#include "recipe/options.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Sets the input position at which each shard starts. The line and row offsets accumulate over the
// units that divide one file, and restart at each new file.
void set_shard_starts(const Job& job, const std::vector<WorkUnit>& units,
                      std::vector<Receipt>& receipts) {
  InputOffset position;
  for (std::size_t unit_index = 0; unit_index < units.size(); ++unit_index) {
    const InputSlice& first_slice = units[unit_index].front();
    if (first_slice.begin == 0) position = {};
    for (Receipt::Split& split : receipts[unit_index].splits)
      split.shard.start = {job.get_file_index(*first_slice.file), first_slice.begin, position};
    if (units[unit_index].size() > 1) position = {};
    position += receipts[unit_index].last_slice_size;
  }
}

Receipt sum_receipts(const Job& job, const std::vector<Receipt>& receipts) {
  Receipt total;
  total.splits.resize(job.get_split_directories().size(),
                      {.counts = std::vector<Counts>(job.fields.size())});
  for (const Receipt& receipt : receipts) {
    total.dropped += receipt.dropped;
    for (std::size_t split_index = 0; split_index < total.splits.size(); ++split_index) {
      total.splits[split_index].shard.row_count += receipt.splits.at(split_index).shard.row_count;
      total.splits[split_index].rows_by_source += receipt.splits[split_index].rows_by_source;
      for (std::size_t field_index = 0; field_index < job.fields.size(); ++field_index)
        total.splits[split_index].counts[field_index] +=
            receipt.splits[split_index].counts.at(field_index);
    }
  }
  if (job.has_validation()) total.dropped["validation"] = total.splits[1].shard.row_count;
  return total;
}

InputEntry make_input_entry(const Job& job, const InputFile& file) {
  InputEntry input{.path = file.get_location(),
                   .source_name = job.recipe.sources[job.get_source_index(file)].name,
                   .format_name = std::string(get_enum_name(file.options.format, kInputFormats))};
  if (file.status.kind == FileStatus::Kind::kFile) input.size = file.status.size;
  if (file.column.empty()) return input;
  input.column_files.emplace_back(file.column, file.get_location());
  for (const InputFile& aligned_file : file.aligned)
    input.column_files.emplace_back(aligned_file.column, aligned_file.get_location());
  return input;
}

[[noreturn]] void throw_empty_dataset_error(const Job& job, const std::vector<Receipt>& receipts,
                                            const Counts& dropped) {
  for (const Receipt& receipt : receipts) {
    if (!receipt.rejects) continue;
    const SharedBytes file =
        job.storage.map(join_path(job.recipe.output.path, receipt.rejects->name));
    const JsonDocument first_reject(file.bytes.substr(0, file.bytes.find('\n')),
                                    receipt.rejects->name);
    throw DataError(fmt::format("{}:{}: {} (and no other row could be kept)",
                                first_reject.get_root()["file"].string(),
                                first_reject.get_root()["line"].unsigned_integer(),
                                first_reject.get_root()["cause"].string()));
  }
  const bool is_all_held_out = job.split_key_field_index && dropped.contains("validation") &&
                               dropped.at("validation") == dropped.compute_total();
  throw DataError(fmt::format(
      "{}: no document to keep (dropped: {}); {}", get_display_name(job.inputs.files.front().path),
      to_json(dropped),
      is_all_held_out && dropped.compute_total() > 0
          ? "rows with equal values are held out together, so name a field with more distinct "
            "values in validation.by, or lower validation.fraction"
          : "check the input and its options"));
}

std::uint64_t get_source_row_count(const Receipt::Split& split, const SourceOptions& source) {
  const auto entry = split.rows_by_source.find(source.name);
  return entry == split.rows_by_source.end() ? 0 : entry->second;
}

// A source must have rows if it is mixed by weight or held out for validation.
void check_no_empty_sources(const Job& job, const Receipt& total) {
  const auto& sources = job.recipe.sources;
  const bool is_mixed = job.recipe.has_field_with(&FieldTraits::mixes_sources) ||
                        std::ranges::any_of(sources, [](const SourceOptions& source) {
                          return source.weight.has_value();
                        });
  for (std::size_t source_index = 0; source_index < sources.size(); ++source_index) {
    const bool is_held_out = job.is_validation_source(source_index);
    if ((is_mixed || is_held_out) &&
        get_source_row_count(total.splits[is_held_out ? 1 : 0], sources[source_index]) == 0)
      job.throw_empty_source_error(source_index);
  }
}

// The top-level manifest accounts for every row. The validation manifest covers only its own rows.
Manifest make_manifest(const Job& job, const std::vector<Receipt>& receipts, const Receipt& total,
                       std::size_t split_index) {
  const bool is_training_split = split_index == 0;
  const Receipt::Split& split = total.splits[split_index];
  const Counts dropped = is_training_split ? total.dropped : Counts();
  Recipe recipe = job.recipe;
  recipe.output.path = is_training_split ? "." : "..";
  Manifest manifest{
      .recipe = OpaqueMembers(std::bind_front(&Recipe::write_members, std::move(recipe))),
      .read_row_count = split.shard.row_count + dropped.compute_total(),
      .kept_row_count = split.shard.row_count,
      .dropped_row_counts = dropped,
      .has_validation = is_training_split && job.has_validation(),
      .is_validation_split = !is_training_split,
      .skipped_files = job.inputs.skipped_files};
  for (const SourceOptions& source : job.recipe.sources)
    manifest.sources.push_back({source.name, get_source_row_count(split, source),
                                is_training_split ? source.weight : std::nullopt});
  for (std::size_t field_index = 0; field_index < job.fields.size(); ++field_index) {
    manifest.warnings.append_range(job.fields[field_index]->get_warnings(dropped));
    FieldEntry& entry = manifest.fields.emplace_back(make_field_entry(job, field_index));
    entry.counts = split.counts[field_index];
    entry.notes = job.fields[field_index]->get_notes();
  }
  for (const InputFile& file : job.inputs.files)
    manifest.inputs.push_back(make_input_entry(job, file));
  for (const Receipt& receipt : receipts) {
    const ShardEntry& shard = receipt.splits[split_index].shard;
    if (shard.row_count > 0) manifest.shards.push_back(shard);
    if (is_training_split && receipt.rejects) manifest.rejects.push_back(*receipt.rejects);
  }
  return manifest;
}

}  // namespace

FieldEntry make_field_entry(const Job& job, std::size_t field_index) {
  const Field& field = *job.fields[field_index];
  const FieldType& type = job.recipe.fields[field_index].get_type();
  const auto write_attributes = [&field, &type](JsonWriter& out) {
    out.member("type", type.traits.name);
    field.write_manifest_entry(out);
  };
  return {.name = field.get_name(),
          .attributes = OpaqueMembers(write_attributes),
          .arrays = field.get_array_specs(),
          .spec = field.get_spec()};
}

void write_manifests(const Job& job, const std::vector<WorkUnit>& units,
                     std::vector<Receipt> receipts) {
  set_shard_starts(job, units, receipts);
  const Receipt total = sum_receipts(job, receipts);
  if (total.splits[0].shard.row_count == 0) throw_empty_dataset_error(job, receipts, total.dropped);
  check_no_empty_sources(job, total);
  const std::vector<std::string> directories = job.get_split_directories();
  for (std::size_t split_index = directories.size(); split_index-- > 0;) {
    for (const auto& field : job.fields) {
      for (const auto& [name, bytes] : field->get_stored_files())
        job.storage.write(join_path(directories[split_index], name), bytes);
    }
    make_manifest(job, receipts, total, split_index).commit(job.storage, directories[split_index]);
  }
}

}  // namespace tokenmill
