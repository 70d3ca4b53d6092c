#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/json/json.h"
#include "tokenmill/storage/storage.h"

/// The names of the files that belong to a dataset, besides those that its fields store.
namespace tokenmill {

class FieldReaderFactory;

/// The job record, which a job writes first, identifies the job and determines its file names.
inline constexpr std::string_view kJobRecordName = "job.json";
inline constexpr std::string_view kJobRecordFormat = "tokenmill job";
inline constexpr std::size_t kMaxUnitCount = 4'000'000;

inline constexpr const char* kShardDataExtension = ".bin";
inline constexpr const char* kShardIndexExtension = ".idx";

/// Returns the stem of a shard's data and index files, such as "text-00007" for shard 7 of the
/// array "text".
std::string get_shard_name(std::string_view array_name, std::size_t shard_index);
std::string get_origins_file_name(std::size_t unit_index);
std::string get_receipt_file_name(std::size_t unit_index);
std::string get_rejects_file_name(std::size_t unit_index);

/// Returns the job record in `directory`, or nullopt if there is none. Throws DataError if it is
/// damaged or has a newer version.
std::optional<JsonDocument> read_job_record(Storage& storage, const std::string& directory);

/// Returns every file that the job of `record` may write, the manifest first and the record last.
std::vector<std::string> list_job_files(Json record);

/// Returns true if a job wrote `path`. Later jobs must not read such a file as input.
bool is_dataset_file(Storage& storage, const FieldReaderFactory& field_types,
                     const std::string& path);

}  // namespace tokenmill
