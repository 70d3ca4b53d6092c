#include "tokenmill/dataset/checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "base/checksum.h"
#include "base/parallel.h"
#include "dataset/embedded_checksum.h"
#include "dataset/file_names.h"
#include "dataset/shard.h"
#include "text/utf8.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {
namespace {

// A check throws Error for the first problem that it finds.
using Check = std::function<void()>;

void check_manifest(const Dataset& dataset) {
  const std::string path = join_path(dataset.get_directory(), kManifestName);
  if (has_valid_checksum(dataset.get_storage().map(path).bytes, "checksum")) return;
  throw DataError(path + ": it is damaged or edited; restore it, or prepare with `overwrite`");
}

// The job record is optional: the dataset can be read without it.
void check_job_record(const Dataset& dataset) {
  const std::string path = join_path(dataset.get_directory(), kJobRecordName);
  if (!dataset.get_storage().get_status(path) ||
      has_valid_checksum(dataset.get_storage().map(path).bytes, "id"))
    return;
  throw DataError(path + ": it is damaged or edited; restore it, or remove it");
}

void check_stored_files(const Dataset& dataset) {
  for (const FieldEntry& field : dataset.get_manifest().fields) {
    for (const StoredFileEntry& file : field.list_stored_files())
      static_cast<void>(dataset.read_stored_file(file));
  }
}

void check_file_checksum(const Dataset& dataset, const FileEntry& file) {
  const std::string path = join_path(dataset.get_directory(), file.name);
  const auto stream = dataset.get_storage().open(path, 0);
  Checksum checksum;
  std::vector<char> buffer(std::size_t{256} << 10);
  while (const std::size_t size = stream->read(buffer)) {
    check_cancelled();
    checksum.add({buffer.data(), size});
  }
  if (checksum.to_hex() == file.checksum) return;
  throw DataError(path +
                  ": its checksum is not the manifest's; restore it, or prepare with `overwrite`");
}

// Checks the index file of one array of `shard`, that each text row is valid UTF-8, and that each
// scalar row has one element.
void check_array(const Dataset& dataset, const ArraySpec& array, const ShardEntry& shard) {
  const std::string path =
      join_path(dataset.get_directory(), get_shard_name(array.name, shard.index));
  const ShardReader reader(dataset.get_storage(), path, array.dtype);
  reader.check_layout();
  const bool is_text =
      array.logical_type == LogicalType::kText || array.logical_type == LogicalType::kJson;
  for (std::size_t row_index = 0; (is_text || array.is_scalar) && row_index < reader.size();
       ++row_index) {
    if (is_text ? !utf8::find_invalid(reader[row_index].get_bytes()) : reader[row_index].size == 1)
      continue;
    throw DataError(fmt::format(
        "{}.bin: row {} does not match the manifest; prepare the dataset again", path, row_index));
  }
}

void check_counts(const Dataset& dataset) {
  dataset.get_manifest().check_read_row_count();
  for (const StoredField& field : dataset.get_fields()) {
    const auto token_count = field.entry->counts.find("tokens");
    const std::uint64_t element_count = dataset.get_element_count(field.first_array_index);
    if (token_count == field.entry->counts.end() || token_count->second == element_count) continue;
    field.get_attributes()["counts"]["tokens"].fail(
        fmt::format("the token count is {}, but the shards contain {} tokens", token_count->second,
                    element_count));
  }
}

// Appends the checks of `dataset` to `checks`. If a field's row check cannot be created, appends
// the error message to `errors`.
void collect_checks(const Dataset& dataset, std::vector<Check>& checks,
                    std::vector<std::string>& errors) {
  for (const auto check : {check_manifest, check_job_record, check_stored_files})
    checks.emplace_back([&dataset, check] { check(dataset); });
  std::vector<FieldReader::RowCheck> row_checks;
  for (const StoredField& field : dataset.get_fields()) {
    try {
      row_checks.push_back(dataset.open_reader(field)->create_row_check());
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  }
  std::size_t first_row = 0;
  for (const ShardEntry& shard : dataset.get_manifest().shards) {
    for (const FileEntry& file : shard.files)
      checks.emplace_back([&] { check_file_checksum(dataset, file); });
    for (const ArraySpec& array : dataset.get_arrays())
      checks.emplace_back([&] { check_array(dataset, array, shard); });
    for (const FieldReader::RowCheck& check : row_checks)
      checks.emplace_back(
          std::bind_front(check, IndexRange{first_row, first_row + shard.row_count}));
    first_row += shard.row_count;
  }
  for (const FileEntry& file : dataset.get_manifest().rejects)
    checks.emplace_back([&] { check_file_checksum(dataset, file); });
  checks.emplace_back([&] { check_counts(dataset); });
}

}  // namespace

std::vector<std::string> verify_dataset(const Dataset& dataset, std::size_t thread_count) {
  constexpr std::size_t kEstimatedCheckBytes = std::size_t{16} << 20;
  std::vector<Check> checks;
  std::vector<std::string> errors;
  dataset.check_not_replaced();
  collect_checks(dataset, checks, errors);
  const auto validation = dataset.open_validation();
  if (validation) collect_checks(*validation, checks, errors);
  std::vector<std::string> check_errors(checks.size());
  parallel_for(
      checks.size(), thread_count, [](std::size_t) { return kEstimatedCheckBytes; },
      [&](std::size_t index) {
        try {
          checks[index]();
        } catch (const Error& error) {
          check_errors[index] = error.what();
        }
      });
  for (std::string& message : check_errors) {
    if (!message.empty() && !std::ranges::contains(errors, message))
      errors.push_back(std::move(message));
  }
  return errors;
}

void verify_checksums(const Dataset& dataset, std::size_t row_count, std::size_t thread_count) {
  // Memory-mapped shards stay valid after their directory is replaced, but the directory then holds
  // other files, so there is nothing to verify.
  if (!is_url(dataset.get_directory()) && dataset.is_replaced()) return;
  check_manifest(dataset);
  check_stored_files(dataset);
  std::vector<const FileEntry*> files;
  for (const ShardEntry& shard : dataset.get_manifest().shards) {
    if (row_count == 0) break;
    row_count -= std::min<std::size_t>(row_count, shard.row_count);
    for (const FileEntry& file : shard.files) files.push_back(&file);
  }
  parallel_for(
      files.size(), thread_count, [&](std::size_t index) { return files[index]->size; },
      [&](std::size_t index) { check_file_checksum(dataset, *files[index]); });
}

void verify_before_reading(const Dataset& dataset, std::optional<bool> verify,
                           std::uint64_t max_auto_verify_bytes) {
  // At a URL, checking would download files that may never be used. A tokenizer or a vocabulary is
  // still checked when it is read.
  if (!verify.value_or(!is_url(dataset.get_directory()))) return;
  std::uint64_t byte_count = 0;
  for (const ShardEntry& shard : dataset.get_manifest().shards) {
    for (const FileEntry& file : shard.files) byte_count += file.size;
  }
  const bool includes_shards = verify.value_or(byte_count <= max_auto_verify_bytes);
  verify_checksums(dataset, includes_shards ? dataset.size() : 0);
}

LengthStatistics::LengthStatistics(const Dataset& dataset, std::size_t array_index) {
  for (std::size_t row_index = 0; row_index < dataset.size(); ++row_index) {
    check_cancelled_periodically(row_index);
    const std::uint64_t length = dataset.get_row_length(array_index, row_index);
    min_length = row_index == 0 ? length : std::min(min_length, length);
    max_length = std::max(max_length, length);
    total_length += length;
    const std::size_t bin = std::bit_width(length);
    if (bin >= histogram.size()) histogram.resize(bin + 1);
    ++histogram[bin];
  }
}

void LengthStatistics::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("least", min_length);
    out.member("most", max_length);
    out.member("total", total_length);
    out.key("histogram").array([&] {
      for (std::size_t bin = std::bit_width(min_length); bin < histogram.size(); ++bin) {
        out.object([&] {
          out.member("from", (std::uint64_t{1} << bin) / 2);
          out.member("to", (std::uint64_t{1} << bin) - 1);
          out.member("rows", histogram[bin]);
        });
      }
    });
  });
}

}  // namespace tokenmill
