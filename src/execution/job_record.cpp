#include "execution/job_record.h"

#include "dataset/embedded_checksum.h"
#include "dataset/file_names.h"
#include "execution/job_identity.h"
#include "execution/manifests.h"

namespace tokenmill {
namespace {

std::string serialize_job_record(const Job& job, std::size_t unit_count) {
  JsonWriter out(/*pretty=*/true);
  out.object([&] {
    out.member("format", kJobRecordFormat);
    out.member("version", kDatasetVersion);
    out.member("id", kChecksumPlaceholder);
    out.key("inputs").array([&] {
      for (const InputFile& file : job.inputs.files) {
        const std::string& source =
            job.recipe.sources[job.source_indices[job.get_file_index(file)]].name;
        const auto write_input = [&](const InputFile& input_file) {
          out.value(std::array{input_file.get_location(), std::to_string(input_file.status.size),
                               input_file.status.version, source});
        };
        write_input(file);
        std::ranges::for_each(file.aligned, write_input);
      }
    });
    write_identity_options(job, out.key("options"));
    write_revisions(job, out.key("revisions"));
    out.key("fields").array([&] {
      for (std::size_t field_index = 0; field_index < job.fields.size(); ++field_index)
        out.object([&] { make_field_entry(job, field_index).write_definition(out); });
    });
    out.key("files").array([&] {
      for (const auto& field : job.fields) {
        for (const StoredFile& file : field->get_stored_files()) out.value(file.name);
      }
    });
    out.member("units", unit_count);
    out.member("validation", job.has_validation());
  });
  return embed_checksum(out.take() + "\n");
}

}  // namespace

JobRecord::JobRecord(const Job& job, std::size_t unit_count)
    : job_(job),
      path_(join_path(job.recipe.output.path, kJobRecordName)),
      text_(serialize_job_record(job, unit_count)),
      document_(text_, "the job"),
      stored_id_(get_checksum()) {}

void JobRecord::write() const { job_.storage.write(path_, text_); }

void JobRecord::verify_ownership() const {
  // The id is near the start of the record.
  constexpr std::size_t kPrefixSize = 256;
  std::string prefix(kPrefixSize, 0);
  try {
    prefix.resize(job_.storage.open(path_, 0)->read(prefix));
  } catch (const FileError& error) {
    if (error.code() != ENOENT) throw;
    throw UsageError(path_ +
                     ": the job record was removed, or is not visible on this machine; the output "
                     "must be a URL, or a directory that all nodes share");
  }
  if (!prefix.contains(stored_id_))
    throw UsageError(path_ +
                     ": another job now owns this output; use a separate output for each job");
}

std::optional<std::string> JobRecord::find_difference(Json stored_record, bool is_finished) const {
  const auto differs = [&](std::string_view key) {
    return stored_record[key].dump() != get_json()[key].dump();
  };
  if (differs("version")) return "another version of tokenmill";
  if (differs("inputs")) return "other or changed inputs";
  if (auto change = find_changed_option(stored_record["options"], get_json()["options"],
                                        *job_.recipe.field_types))
    return change;
  if (auto change = find_changed_revision(job_, stored_record.find("revisions"), is_finished))
    return change;
  if (differs("fields") || differs("files"))
    return "another tokenizer, EOS, template, vocabulary, transform or schema";
  if (differs("units")) return "another division of the inputs into shards";
  return std::nullopt;
}

}  // namespace tokenmill
