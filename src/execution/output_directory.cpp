#include "execution/output_directory.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "dataset/file_names.h"
#include "dataset/origins.h"
#include "execution/row_stream.h"
#include "storage/local_lock.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

OutputDirectory::OutputDirectory(const Job& job, std::size_t unit_count, LockMode lock_mode)
    : storage_(job.storage),
      skips_invalid_rows_(job.recipe.on_error == OnError::kSkip),
      directory_(job.recipe.output.path),
      unit_count_(unit_count),
      record_(job, unit_count),
      existed_(storage_.get_status(directory_).has_value()) {
  if (lock_mode == LockMode::kExclusiveAfterParts && !storage_.get_status(get_path(kJobRecordName)))
    throw DataError(directory_ + ": no part has run here; run every part before finishing the job");
  if (const auto status = is_url(directory_) ? storage_.get_status(directory_) : std::nullopt;
      status && status->size > 0)
    throw UsageError(directory_ + ": this is a file; name a directory for the output");
  lock_ = storage_.lock(directory_, lock_mode == LockMode::kShared);
  if (!lock_)
    throw UsageError(directory_ +
                     ": another job is writing here; wait for it, or choose another output");

  // List before reading the record: a concurrent part writes the record before any other file.
  refresh_listing();
  const auto stored_record = read_job_record(storage_, directory_);
  if (stored_record && !job.options.overwrite) {
    check_same_job(job, stored_record->get_root());
    record_.set_stored_id(stored_record->get_root()["id"].string());
    if (lock_mode != LockMode::kShared) remove_files(list_partial_files(record_.get_json()));
    // A part (see `prepare_part`) has nothing to write in a finished output, and no later step
    // would remove the lock file.
    if (lock_mode == LockMode::kShared && is_finished())
      remove_files(std::array{std::string(kLockFileName)});
    return;
  }
  check_no_overwrite(
      job, stored_record ? list_job_files(stored_record->get_root()) : std::vector<std::string>());
  if (stored_record) {
    // Do a dry run first, so that a mistyped option does not destroy the existing dataset.
    if (job.are_all_inputs_regular_files()) try_first_rows(job, [](const EncodedRows&) {});
    remove_job_files(stored_record->get_root());
  }
  record_.write();
}

void OutputDirectory::refresh_listing() {
  listing_ = storage_.list(directory_);
  const FileStatus* validation_status = find_status(kValidationDirectory);
  if (validation_status == nullptr || validation_status->kind != FileStatus::Kind::kDirectory)
    return;
  for (auto& [name, status] : storage_.list(get_path(kValidationDirectory)))
    listing_.emplace(join_path(kValidationDirectory, name), std::move(status));
}

const FileStatus* OutputDirectory::find_status(std::string_view name) const {
  const auto entry = listing_.find(name);
  if (entry == listing_.end()) return nullptr;
  const auto& status = entry->second;
  return status ? &*status : nullptr;
}

void OutputDirectory::check_same_job(const Job& job, Json stored_record) const {
  auto difference = job.are_all_inputs_regular_files()
                        ? record_.find_difference(stored_record, is_finished())
                        : "other inputs, or a pipe";
  if (!difference && !skips_invalid_rows_ && is_finished() &&
      !Dataset(directory_, storage_, *job.recipe.field_types).get_manifest().rejects.empty()) {
    difference = "a run that skipped bad rows";
  }
  if (!difference) return;
  throw UsageError(
      fmt::format("{}: holds a dataset from {}; choose another output, or set `overwrite`",
                  directory_, *difference));
}

void OutputDirectory::check_no_overwrite(const Job& job,
                                         const std::vector<std::string>& replaceable) const {
  const std::set<std::string> replaceable_names(replaceable.begin(), replaceable.end());
  for (const std::string& name : list_job_files(record_.get_json())) {
    if (replaceable_names.contains(name) || find_status(name) == nullptr) continue;
    throw UsageError(get_path(name) +
                     ": tokenmill did not write this file and will not replace it; move it, or "
                     "choose another output");
  }
  const std::set<std::string> inputs = job.get_input_identities();
  for (const std::string& name : replaceable) {
    if (const FileStatus* file = find_status(name);
        file != nullptr && inputs.contains(file->identity)) {
      throw UsageError(get_path(name) +
                       ": `overwrite` would remove this input; choose another output");
    }
  }
}

bool OutputDirectory::is_finished() const {
  return find_status(kManifestName) != nullptr &&
         (!record_.get_json().get("validation", false) ||
          find_status(join_path(kValidationDirectory, kManifestName)) != nullptr);
}

std::vector<std::optional<Receipt>> OutputDirectory::read_receipts(IndexRange unit_range) const {
  std::vector<std::optional<Receipt>> receipts(unit_range.size());
  for_each_request(directory_, unit_range.size(), [&](std::size_t index) {
    receipts[index] = read_receipt(unit_range.begin + index);
  });
  return receipts;
}

std::optional<Receipt> OutputDirectory::read_receipt(std::size_t unit_index) const {
  const std::string name = get_receipt_file_name(unit_index);
  if (find_status(name) == nullptr) return std::nullopt;
  auto receipt = Receipt::from_text(storage_.map(get_path(name)).bytes, get_path(name));
  if (!receipt) return std::nullopt;
  const auto is_file_complete = [&](std::string_view directory, const FileEntry& file) {
    const FileStatus* status = find_status(join_path(directory, file.name));
    return status != nullptr && status->size == file.size;
  };
  bool is_complete =
      receipt->job_id == record_.get_stored_id() &&
      (!receipt->rejects || (skips_invalid_rows_ && is_file_complete("", *receipt->rejects)));
  for (const Receipt::Split& split : receipt->splits) {
    const std::string_view directory = &split == receipt->splits.data() ? "" : kValidationDirectory;
    is_complete &=
        std::ranges::all_of(split.shard.files, std::bind_front(is_file_complete, directory));
  }
  return is_complete ? std::move(receipt) : std::nullopt;
}

std::vector<std::string> OutputDirectory::list_partial_files(Json record) const {
  std::multimap<std::string_view, std::string_view> partial_files_by_target;
  for (const auto& [name, status] : listing_) {
    if (const auto target_name = get_target_name(name))
      partial_files_by_target.emplace(*target_name, name);
  }
  std::vector<std::string> names;
  for (const std::string& target_name :
       partial_files_by_target.empty() ? std::vector<std::string>() : list_job_files(record)) {
    for (auto [entry, end] = partial_files_by_target.equal_range(target_name); entry != end;
         ++entry)
      names.emplace_back(entry->second);
  }
  return names;
}

void OutputDirectory::remove_files(std::span<const std::string> names) {
  for_each_request(directory_, names.size(), [&](std::size_t index) {
    if (listing_.contains(names[index])) storage_.remove(get_path(names[index]));
  });
  for (const std::string& name : names) listing_.erase(name);
}

void OutputDirectory::remove_temporary_files() {
  refresh_listing();
  std::vector<std::string> names = list_partial_files(record_.get_json());
  for (std::size_t unit_index = 0; unit_index < unit_count_; ++unit_index)
    names.push_back(get_receipt_file_name(unit_index));
  remove_files(names);
}

void OutputDirectory::roll_back_if_empty() {
  try {
    record_.verify_ownership();
    refresh_listing();
    for (std::size_t unit_index = 0; unit_index < unit_count_; ++unit_index) {
      if (find_status(get_origins_file_name(unit_index)) != nullptr) return;
    }
    remove_job_files(record_.get_json());
    lock_.reset();  // This removes the lock file.
    if (!existed_) storage_.remove(directory_);
  } catch (const Error&) {
    return;  // The caller reports the original error.
  }
}

void OutputDirectory::remove_job_files(Json record) {
  const std::vector<std::string> names = list_job_files(record);
  // The manifest, which is the first name, is removed first, so that the dataset no longer appears
  // finished. The job record, which is the last name, is removed last, since it lists the files.
  remove_files(std::span(names).first(1));
  remove_files(list_partial_files(record));
  remove_files(std::span(names).first(names.size() - 1));
  remove_files(std::span(names).last(1));
  if (record.get("validation", false)) storage_.remove(get_path(kValidationDirectory));
}

}  // namespace tokenmill
