#include "dataset/file_names.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "dataset/embedded_checksum.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/dataset.h"

namespace tokenmill {
namespace {

// A file that exists at most once for each work unit.
struct UnitFile {
  [[nodiscard]] std::string get_name(std::size_t unit_index) const {
    return get_shard_name(stem, unit_index) + extension;
  }

  const char* stem;
  const char* extension;
};
constexpr UnitFile kOriginsFile{"origins", ".runs"};
constexpr UnitFile kReceiptFile{"receipt", ".json"};
constexpr UnitFile kRejectsFile{"rejects", ".jsonl"};

// The files that a work unit writes once in each split (training and validation).
constexpr std::array kSplitUnitFiles{kOriginsFile};
// The extensions of the files that a work unit writes for each array of each split.
constexpr std::array kArrayExtensions{kShardDataExtension, kShardIndexExtension};
// The files that a work unit writes only in the dataset's top-level directory.
constexpr std::array kTopLevelUnitFiles{kReceiptFile, kRejectsFile};

// Returns glob patterns for the files of `list_job_files`, and for uncommitted files.
std::vector<std::string> list_file_patterns(const FieldReaderFactory& field_types) {
  std::vector<std::string> patterns = field_types.list_stored_file_patterns();
  patterns.insert(patterns.end(),
                  {std::string(kJobRecordName), std::string(kManifestName), "*.partial"});
  const auto add_unit_file = [&](const UnitFile& file) {
    patterns.push_back(fmt::format("{}-*{}", file.stem, file.extension));
  };
  std::ranges::for_each(kSplitUnitFiles, add_unit_file);
  std::ranges::for_each(kTopLevelUnitFiles, add_unit_file);
  for (const char* extension : kArrayExtensions)
    patterns.push_back(fmt::format("*-[0-9]*{}", extension));
  return patterns;
}

bool has_job_record(Storage& storage, const std::string& directory) {
  const std::string path = join_path(directory, kJobRecordName);
  const auto status = storage.get_status(path);
  if (!status || status->kind != FileStatus::Kind::kFile) return false;
  // The format name is at the start of a job record.
  constexpr std::size_t kPrefixSize = 64;
  std::string prefix(kPrefixSize, 0);
  prefix.resize(storage.open(path, 0)->read(prefix));
  return prefix.contains(kJobRecordFormat);
}

}  // namespace

std::string get_shard_name(std::string_view array_name, std::size_t shard_index) {
  return fmt::format("{}-{:05}", array_name, shard_index);
}
std::string get_origins_file_name(std::size_t unit_index) {
  return kOriginsFile.get_name(unit_index);
}
std::string get_receipt_file_name(std::size_t unit_index) {
  return kReceiptFile.get_name(unit_index);
}
std::string get_rejects_file_name(std::size_t unit_index) {
  return kRejectsFile.get_name(unit_index);
}

std::optional<JsonDocument> read_job_record(Storage& storage, const std::string& directory) {
  if (!has_job_record(storage, directory)) return std::nullopt;
  const std::string path = join_path(directory, kJobRecordName);
  const SharedBytes file = storage.map(path);
  if (!has_valid_checksum(file.bytes, "id"))
    throw DataError(path + ": damaged; restore it, or remove the dataset and prepare it again");
  JsonDocument record(file.bytes, path);
  // A newer version may use other file names, so its output cannot even be overwritten safely.
  if (const Json version = record.get_root()["version"];
      version.unsigned_integer() > kDatasetVersion)
    version.fail("a newer tokenmill began this job; upgrade, or choose another output");
  return record;
}

std::vector<std::string> list_job_files(Json record) {
  std::vector<std::string> names{std::string(kManifestName)};
  const std::size_t unit_count = record["units"].unsigned_integer(kMaxUnitCount);
  for (std::size_t unit_index = 0; unit_index < unit_count; ++unit_index) {
    for (const UnitFile& file : kSplitUnitFiles) names.push_back(file.get_name(unit_index));
    for (const Json field : record["fields"].items()) {
      for (const Json array : field["arrays"].items()) {
        const std::string shard = get_shard_name(parse_safe_file_name(array["name"]), unit_index);
        for (const char* extension : kArrayExtensions) names.push_back(shard + extension);
      }
    }
  }
  for (const Json file : record["files"].items()) names.push_back(parse_safe_file_name(file));
  // The validation directory has a file of each name so far.
  const std::size_t validation_file_count = record.get("validation", false) ? names.size() : 0;
  for (std::size_t index = 0; index < validation_file_count; ++index)
    names.push_back(join_path(kValidationDirectory, names[index]));
  for (std::size_t unit_index = 0; unit_index < unit_count; ++unit_index) {
    for (const UnitFile& file : kTopLevelUnitFiles) names.push_back(file.get_name(unit_index));
  }
  names.emplace_back(kJobRecordName);
  return names;
}

bool is_dataset_file(Storage& storage, const FieldReaderFactory& field_types,
                     const std::string& path) {
  const std::filesystem::path file(path);
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), file.filename().c_str(), 0) == 0;
  };
  if (std::ranges::none_of(list_file_patterns(field_types), matches)) return false;
  const std::filesystem::path directory = file.parent_path();
  return has_job_record(storage, directory) || (directory.filename() == kValidationDirectory &&
                                                has_job_record(storage, directory.parent_path()));
}

}  // namespace tokenmill
