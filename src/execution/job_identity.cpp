#include "execution/job_identity.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "formats/partition_reader.h"

namespace tokenmill {
namespace {

constexpr std::string_view kNewerRelease = "a newer version of tokenmill";
constexpr std::string_view kSplitRevisionName = "validation";

// Returns `recipe` with the options that do not affect the shards reset. `recipe.validation.source`
// must already list every source that is held out.
Recipe normalize_options(Recipe recipe) {
  recipe.output.path.clear();
  // A job that stopped at an invalid row may be resumed with `on_error` set to "skip".
  recipe.on_error = OnError::kStop;
  recipe.validation.train_on.clear();
  std::erase_if(recipe.validation.source, [&](const std::string& name) {
    return !std::ranges::contains(recipe.sources, name, &SourceOptions::name);
  });
  for (auto& source : recipe.sources) {
    source.paths.clear();
    for (auto& [column, path] : source.files) path.clear();
  }
  for (auto& field : recipe.fields) {
    if (std::string* tokenizer = field.find_tokenizer()) tokenizer->clear();
    field.get_type().clear_paths(field);
  }
  return recipe;
}

std::string format_value(std::optional<Json> value) {
  constexpr std::size_t kMaxLength = 60;
  if (!value) return "not set";
  const std::string text = value->dump();
  return text.size() <= kMaxLength ? text : quote(text);
}

// `stored` and `current` must differ. Descends to the first member in which they do.
std::string describe_change(const std::string& path, std::optional<Json> stored,
                            std::optional<Json> current) {
  const bool is_stored_object = stored && stored->is_object();
  const bool is_current_object = current && current->is_object();
  if (!is_stored_object && !is_current_object)
    return fmt::format("{} was {}, and is now {}", path, format_value(stored),
                       format_value(current));
  if (!is_stored_object || !is_current_object)
    return fmt::format("{} was {}", path, is_stored_object ? "removed" : "added");
  std::optional<std::string> change;
  const auto compare_member = [&](std::string_view key, Json) {
    const auto stored_member = stored->find(key);
    const auto current_member = current->find(key);
    const auto dump = [](std::optional<Json> member) { return member ? member->dump() : ""; };
    if (change || dump(stored_member) == dump(current_member)) return;
    change = describe_change(fmt::format("{}{}{}", path, path.empty() ? "" : ".", key),
                             stored_member, current_member);
  };
  current->for_each_member(compare_member);
  stored->for_each_member(compare_member);
  return change.value_or(fmt::format("the order of {} changed", path));
}

// Returns the last revision that changed the rows that the job reads from its files.
Revision get_input_revision(const Job& job) {
  const ColumnRequests columns = job.recipe.collect_columns();
  for (const InputFile& file : job.inputs.files) {
    if (file.options.format == InputFormat::kWet) return {2, "each WET record is now a row"};
    if (file.has_key_delimiter) return {2, "a row's key now ends at its comma or tab"};
    if (reads_partitions(file, columns)) return {2, "Hive partitions are now columns"};
  }
  return {};
}

std::map<std::string, Revision> collect_revisions(const Job& job) {
  std::map<std::string, Revision> revisions{{"inputs", get_input_revision(job)}};
  for (const auto& field : job.fields)
    revisions["fields." + field->get_name()] = field->get_revision();
  if (job.split_key_field_index)
    revisions.emplace(kSplitRevisionName,
                      job.fields[*job.split_key_field_index]->get_split_revision());
  return revisions;
}

}  // namespace

void write_identity_options(const Job& job, JsonWriter& out) {
  Recipe recipe = job.recipe;
  recipe.validation.source = job.validation_sources;
  out.value(normalize_options(std::move(recipe)));
}

std::optional<std::string> find_changed_option(Json stored_options, Json current_options,
                                               const FieldRegistry& field_types) {
  if (stored_options.dump() == current_options.dump()) return std::nullopt;
  // Parsing supplies the default of each option that was introduced after the record was stored.
  std::string upgraded_text;
  try {
    upgraded_text = to_json(normalize_options(Recipe::from_json(stored_options, field_types)));
  } catch (const UsageError&) {
    return fmt::format("{}, with options that this one lacks", kNewerRelease);
  }
  const JsonDocument upgraded(upgraded_text, "the stored options");
  if (upgraded.get_root().dump() == current_options.dump()) return std::nullopt;
  return fmt::format("other options ({})",
                     describe_change("", upgraded.get_root(), current_options));
}

void write_revisions(const Job& job, JsonWriter& out) {
  out.object([&] {
    for (const auto& [key, revision] : collect_revisions(job)) out.member(key, revision.number);
  });
}

std::optional<std::string> find_changed_revision(const Job& job,
                                                 std::optional<Json> stored_revisions,
                                                 bool is_finished) {
  for (const auto& [key, revision] : collect_revisions(job)) {
    // A finished train/validation split remains valid although the split key has since changed.
    // Only adding rows to that split could put equal values in both the training and validation
    // sets.
    if (key == kSplitRevisionName && is_finished) continue;
    const auto stored_number = stored_revisions ? stored_revisions->get<std::uint32_t>(key, 1) : 1;
    if (stored_number == revision.number) continue;
    if (stored_number > revision.number)
      return fmt::format("{}, whose results for {} differ", kNewerRelease, key);
    return fmt::format("an earlier version of tokenmill, whose results for {} differ ({})", key,
                       revision.change);
  }
  return std::nullopt;
}

}  // namespace tokenmill
