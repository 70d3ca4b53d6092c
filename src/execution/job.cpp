#include "execution/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "dataset/file_names.h"
#include "execution/job_warnings.h"
#include "formats/discovery/file_roles.h"
#include "recipe/validation_sources.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

std::optional<std::size_t> find_split_key_field(const Recipe& recipe) {
  if (recipe.validation.fraction == 0) return std::nullopt;
  const auto& key_field_name = recipe.validation.by;
  const auto match = std::ranges::find_if(recipe.fields, [&](const FieldOptions& field) {
    return key_field_name ? field.get_name() == *key_field_name
                          : field.get_type().traits.is_default_split_key;
  });
  // No other field is a safe default: all rows with an equal label would go to one split.
  if (match == recipe.fields.end())
    recipe.fail(
        "validation.by",
        "with no text field, validation.by must name the field that determines each row's split");
  return match - recipe.fields.begin();
}

// Checks a source whose `paths` have matched a text file.
void check_text_source(const Recipe& recipe, const SourceOptions& source) {
  const std::string prefix = "sources." + source.name + ".";
  const auto reads_documents = [](const FieldOptions& field) {
    return field.get_type().traits.reads_documents;
  };
  if (recipe.fields.size() > 1 && !std::ranges::all_of(recipe.fields, reads_documents))
    recipe.fail(prefix + "paths",
                "a text file has no columns for the value fields; remove it, or set `format`");
  for (const FieldOptions& field : recipe.fields)
    add_error_location(recipe, prefix, [&] { field.get_type().check_text_source(field, source); });
}

}  // namespace

Job::Job(const Recipe& recipe, const RunOptions& options, std::unique_ptr<Field> field_override,
         std::optional<Json> driver_inputs)
    : recipe(recipe),
      options(options),
      storage(*options.storage),
      has_field_override(field_override != nullptr) {
  if (!driver_inputs) revision_scope.emplace();
  recipe.validate();
  validation_sources = find_validation_sources(recipe);
  split_key_field_index = find_split_key_field(recipe);
  for (const SourceOptions& source : recipe.sources) {
    Inputs source_inputs = driver_inputs ? Inputs() : find_files(source);
    for (const Json file :
         driver_inputs ? (*driver_inputs)[source.name].items() : std::vector<Json>())
      source_inputs.files.push_back(InputFile::from_json(file, source.read));
    add_source(source, std::move(source_inputs));
  }
  if (!driver_inputs) {
    check_splits_are_disjoint();
    warn_about_unread_files(*this);
  }
  const auto is_arrow_input = [](const InputFile& file) { return file.options.is_arrow(); };
  if (options.host.preload_table_reader && std::ranges::any_of(inputs.files, is_arrow_input))
    options.host.preload_table_reader();
  for (const FieldOptions& field : recipe.fields) {
    fields.push_back(field_override ? std::exchange(field_override, nullptr)
                                    : add_error_location(recipe, "fields." + field.get_name() + ".",
                                                         [&] { return make_field(field); }));
    column_starts.push_back(column_starts.back() + fields.back()->get_columns().size());
  }
  // A row that may still be skipped or held out cannot be written in fragments, which are the
  // parts of a long row that are encoded separately.
  FragmentPolicy fragment_policy{
      std::bind_front(&Job::find_split_offset, this),
      recipe.on_error == OnError::kSkip || split_key_field_index.has_value()};
  reader_factory = std::make_unique<RowReaderFactory>(
      storage, options.host, recipe.collect_columns(), std::move(fragment_policy));
  if (options.progress == nullptr || !are_all_inputs_regular_files()) return;
  for (const InputFile& file : inputs.files) options.progress->total_bytes += file.status.size;
}

bool Job::is_validation_source(std::size_t source_index) const {
  return std::ranges::contains(validation_sources, recipe.sources[source_index].name);
}

// Throws UsageError if a file is in both a training source and a validation source. In a group of
// aligned files, which hold one column each, only the first file is compared, since sources may
// share a file of labels.
void Job::check_splits_are_disjoint() const {
  // A file's rows have two keys: `row_path` (the location of the rows within a JSON file) plus the
  // file's identity (its inode), and `row_path` plus the file's path without a compression
  // extension.
  const auto get_keys = [](const InputFile& file) {
    const std::string row_path = file.options.row_path.value_or("") + '\n';
    return std::array{row_path + file.status.identity,
                      row_path + std::string(strip_compression_extension(file.get_location()))};
  };
  std::map<std::string, const InputFile*> validation_files;
  for (const InputFile& file : inputs.files) {
    if (file.status.kind != FileStatus::Kind::kFile ||
        !is_validation_source(get_source_index(file)))
      continue;
    for (std::string& key : get_keys(file)) validation_files.emplace(std::move(key), &file);
  }
  for (const InputFile& file : inputs.files) {
    if (validation_files.empty() || is_validation_source(get_source_index(file))) continue;
    const auto [identity_key, path_key] = get_keys(file);
    const auto match =
        validation_files.find(validation_files.contains(identity_key) ? identity_key : path_key);
    if (match == validation_files.end()) continue;
    const std::string& training_name = recipe.sources[get_source_index(file)].name;
    recipe.fail("sources." + training_name + ".paths",
                fmt::format("{} is in both the training source {} and the validation source {}; "
                            "list the training files without it",
                            file.path, quote(training_name),
                            quote(recipe.sources[get_source_index(*match->second)].name)));
  }
}

// Returns an offset at or after `start_offset` at which every field can split `text` into
// fragments, or nullopt if there is none within kMaxSearchBytes.
std::optional<std::size_t> Job::find_split_offset(std::string_view text,
                                                  std::size_t start_offset) const {
  constexpr std::size_t kMaxSearchBytes = 4096;
  std::size_t offset = start_offset;
  for (std::size_t agreeing_field_count = 0, attempt = 0; agreeing_field_count < fields.size();
       ++attempt) {
    const auto candidate_offset = fields[attempt % fields.size()]->find_split_offset(text, offset);
    if (!candidate_offset || *candidate_offset > start_offset + kMaxSearchBytes)
      return std::nullopt;
    agreeing_field_count = *candidate_offset == offset ? agreeing_field_count + 1 : 1;
    offset = *candidate_offset;
  }
  return offset;
}

Inputs Job::find_files(const SourceOptions& source) const {
  if (!source.files.empty()) return {{find_aligned_files(storage, source.files, source.read)}};
  if (options.host.memory_inputs.contains(source.paths[0]))
    return {{{source.paths[0], {.kind = FileStatus::Kind::kStream}, source.read}}};
  return find_inputs(
      storage, source.paths, source.read,
      std::bind_front(is_dataset_file, std::ref(storage), std::cref(*recipe.field_types)));
}

void Job::add_source(const SourceOptions& source, Inputs source_inputs) {
  const auto has_format = [&](InputFormat format) {
    return std::ranges::any_of(
        source_inputs.files, [&](const InputFile& file) { return file.options.format == format; });
  };
  const std::string prefix = "sources." + source.name + ".";
  if (source.read.split != TextSplit::kFile && !has_format(InputFormat::kText))
    recipe.fail(prefix + "split",
                "split and separator apply to text files, and the input has none");
  if ((source.read.delimiter || !source.read.quoting) && !has_format(InputFormat::kCsv) &&
      !has_format(InputFormat::kTsv) && !has_format(InputFormat::kSvmlight) &&
      !has_format(InputFormat::kTag))
    recipe.fail(prefix + "delimiter", "delimiter and quoting apply to tables; set `format=csv`");
  if (source.files.empty() && has_format(InputFormat::kText)) check_text_source(recipe, source);
  std::ranges::move(source_inputs.files, std::back_inserter(inputs.files));
  std::ranges::move(source_inputs.skipped_files, std::back_inserter(inputs.skipped_files));
  source_indices.resize(inputs.files.size(), &source - recipe.sources.data());
}

std::unique_ptr<Field> Job::make_field(const FieldOptions& field) const {
  std::vector<FieldInput> field_inputs;
  field_inputs.reserve(inputs.files.size());
  for (const InputFile& file : inputs.files) field_inputs.emplace_back(file.path, file.options);
  FieldContext context{.sources = recipe.sources,
                       .fields = recipe.fields,
                       .inputs = field_inputs,
                       .host = options.host};
  if (const std::string* tokenizer = field.find_tokenizer()) {
    const bool is_first_tokenizer = std::ranges::none_of(
        std::span(recipe.fields).first(fields.size()),
        [](const FieldOptions& earlier) { return earlier.find_tokenizer() != nullptr; });
    context.tokenizer_path =
        options.locate_tokenizer ? options.locate_tokenizer(*tokenizer) : *tokenizer;
    context.stored_tokenizer_name =
        (is_first_tokenizer ? "" : field.get_name() + ".") + "tokenizer.json";
  }
  return field.get_type().create_field(field, context);
}

std::vector<InputSlice> Job::get_whole_file_slices() const {
  std::vector<InputSlice> slices;
  slices.reserve(inputs.files.size());
  for (const InputFile& file : inputs.files) slices.push_back({&file});
  return slices;
}

void Job::throw_empty_source_error(std::size_t source_index) const {
  throw DataError(
      std::string(get_display_name(
          inputs.files.at(std::ranges::find(source_indices, source_index) - source_indices.begin())
              .path)) +
      ": the source " + quote(recipe.sources[source_index].name) +
      " has 0 usable rows (all are empty, filtered, invalid or held out); fix the "
      "input, or remove the source from the recipe");
}

std::vector<ArraySpec> Job::get_array_specs() const {
  std::vector<ArraySpec> specs;
  for (const auto& field : fields) specs.append_range(field->get_array_specs());
  return specs;
}

std::vector<WorkUnit> Job::plan_work_units() const {
  std::vector<WorkUnit> units;
  std::uint64_t remaining_bytes = 0;
  std::uint64_t slice_count = 0;
  for (const InputFile& file : inputs.files) {
    const bool is_single_row_file =
        file.options.format == InputFormat::kText && file.options.split == TextSplit::kFile;
    for (InputSlice unassigned_slice{&file};;) {
      if (remaining_bytes == 0) {
        if (units.size() == kMaxUnitCount)
          throw UsageError("the job needs over 4 million shards; increase `shard_size`");
        units.emplace_back();
        remaining_bytes = recipe.output.shard_size;
      }
      InputSlice& slice = units.back().emplace_back(unassigned_slice);
      slice.index = slice_count++;
      const bool overflows = unassigned_slice.size() > remaining_bytes && !is_single_row_file;
      if (overflows) unassigned_slice.begin = slice.end = slice.begin + remaining_bytes;
      remaining_bytes -= std::min(remaining_bytes, slice.size());
      if (!overflows) break;
    }
  }
  return units;
}

bool Job::are_all_inputs_regular_files() const {
  return std::ranges::all_of(inputs.files, [](const InputFile& file) {
    return file.status.kind == FileStatus::Kind::kFile;
  });
}

void Job::check_inputs_are_files(std::string_view consumer_name) const {
  if (!are_all_inputs_regular_files())
    throw UsageError(
        std::string(consumer_name) +
        " cannot read a pipe or in-memory data from several processes; use regular files as input");
}

std::set<std::string> Job::get_input_identities() const {
  std::set<std::string> identities;
  for (const InputFile& file : inputs.files) {
    identities.insert(file.status.identity);
    for (const InputFile& aligned_file : file.aligned)
      identities.insert(aligned_file.status.identity);
  }
  return identities;
}

void Job::check_can_write(const std::string& path,
                          const std::set<std::string>& input_identities) const {
  const auto status = storage.get_status(path);
  if (status && input_identities.contains(status->identity))
    throw UsageError(path + ": this is an input; name another file");
  if (status && !options.overwrite)
    throw UsageError(path + ": the file exists; choose another path, or set `overwrite`");
}

void Job::add_unit_progress(const WorkUnit& unit) const {
  for (const InputSlice& slice : unit) {
    if (options.progress != nullptr) options.progress->processed_bytes += slice.get_stored_size();
  }
}

std::vector<std::string> Job::get_split_directories() const {
  std::vector directories{recipe.output.path};
  if (has_validation()) directories.push_back(join_path(recipe.output.path, kValidationDirectory));
  return directories;
}

}  // namespace tokenmill
