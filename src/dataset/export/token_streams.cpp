#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "dataset/export/exporters.h"
#include "dataset/token_row_reader.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/checks.h"

namespace tokenmill::exporters {
namespace {

// A file of raw ids: uint16 if the vocabulary fits, and otherwise int32.
class TokenFile {
 public:
  TokenFile(Storage& storage, const TokenRowReader& reader, const std::string& path)
      : file(storage.create(path)), is_uint16_(is_uint16(reader)) {}
  static bool is_uint16(const TokenRowReader& reader) {
    return select_id_dtype(reader.tokenizer.get_id_limit()) == Dtype::kUint16;
  }

  void append(std::span<const TokenId> ids) {
    uint16_ids_.resize(is_uint16_ ? ids.size() : 0);
    if (is_uint16_) std::ranges::copy(ids, uint16_ids_.begin());
    const ArrayRow row = is_uint16_ ? ArrayRow{uint16_ids_.data(), ids.size(), Dtype::kUint16}
                                    : ArrayRow{ids.data(), ids.size(), Dtype::kInt32};
    file->append(row.get_bytes());
  }

  std::unique_ptr<OutputFile> file;

 private:
  bool is_uint16_;
  Buffer<std::uint16_t> uint16_ids_;
};

// Writes all rows to `path`, and each row's end offset, in tokens, to `index_file` unless
// `index_file` is null. Returns the token count.
std::uint64_t write_all_token_rows(Storage& storage, const TokenRowReader& reader,
                                   const std::string& path, OutputFile* index_file) {
  TokenFile out(storage, reader, path);
  Buffer<TokenId> ids;
  std::uint64_t end = 0;
  for (std::size_t row_index = 0; row_index < reader.dataset.size(); ++row_index) {
    reader.read(row_index, ids);
    out.append(ids);
    end += ids.size();
    if (index_file != nullptr) index_file->append(ArrayRow{&end, 1, Dtype::kInt64}.get_bytes());
  }
  out.file->commit();
  return end;
}

// Returns the header of an llm.c file: 256 int32 values, of which the first three are a magic
// number, a version and `token_count`. The magic number and the version identify the id width.
std::string make_llmc_header(bool is_uint16, std::uint64_t token_count) {
  const std::array<std::int32_t, 256> words{is_uint16 ? 20240520 : 20240801, is_uint16 ? 1 : 7,
                                            static_cast<std::int32_t>(token_count)};
  return std::string(ArrayRow{words.data(), words.size(), Dtype::kInt32}.get_bytes());
}

// Returns the token count of the next llm.c file. llm.c's loader asserts that every file holds at
// least one batch for all ranks, so if the last file would be under half full, the remaining tokens
// are divided evenly between the last two files.
std::uint64_t choose_file_token_count(std::uint64_t remaining_count, std::uint64_t max_count) {
  if (remaining_count <= max_count) return remaining_count;
  return remaining_count - max_count < max_count / 2 ? (remaining_count + 1) / 2 : max_count;
}

// Formats `count` with three significant digits and a metric prefix, as in "1.23 MT".
std::string format_token_count(std::uint64_t count) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  const std::size_t exponent = std::to_string(count).size() - 1;
  const std::size_t prefix_index = exponent / 3;
  return fmt::format("{:.{}f} {}T", static_cast<double>(count) / std::pow(1000.0, prefix_index),
                     2 - (exponent % 3), kPrefixes[prefix_index]);
}

}  // namespace

void export_llmc(ExportJob& job) {
  const TokenRowReader reader(job.dataset, job.get_token_field());
  const AffixIds& affix_ids = reader.affix_ids;
  // llm.c has one delimiter, before each document.
  const std::span delimiter =
      affix_ids.prefix.empty() ? std::span(affix_ids.suffix).last(affix_ids.suffix.empty() ? 0 : 1)
                               : std::span(affix_ids.prefix);
  std::uint64_t remaining_count =
      job.dataset.get_element_count(reader.field.first_array_index) -
      (job.dataset.size() * (affix_ids.prefix.size() + affix_ids.suffix.size() - delimiter.size()));
  const std::uint64_t max_file_token_count = job.options.tokens_per_file;
  if (max_file_token_count == 0 || max_file_token_count > INT32_MAX)
    throw UsageError(fmt::format("`tokens_per_file` must be from 1 to 2147483647, got {}",
                                 max_file_token_count));
  if (remaining_count == 0)
    throw DataError(job.dataset.get_directory() + ": llm.c needs at least one token");
  // llm.c's loader passes byte offsets as 32-bit integers, and the header takes 1,024 bytes.
  constexpr std::uint64_t kMaxSeekableCount = (std::uint64_t{1} << 30) - 512;
  if (choose_file_token_count(remaining_count, max_file_token_count) > kMaxSeekableCount)
    job.options.warn(fmt::format(
        "tokens_per_file is {}, and llm.c cannot read past token {} of a file; lower it",
        max_file_token_count, kMaxSeekableCount));
  const std::string& path = job.options.path;
  const auto get_numbered_path = [&](std::uint64_t file_index) {
    return fmt::format("{}_{:06}.bin",
                       path.substr(0, path.size() - (path.ends_with(".bin") ? 4 : 0)), file_index);
  };
  std::uint64_t file_index = 0;
  if (remaining_count <= max_file_token_count) job.register_outputs({path});
  for (; remaining_count > max_file_token_count &&
         file_index * max_file_token_count < remaining_count;
       ++file_index)
    job.register_outputs({get_numbered_path(file_index)});
  // Remove the files of an earlier export that this export does not replace.
  if (remaining_count > max_file_token_count) job.schedule_removal_if_exists(path);
  while (job.schedule_removal_if_exists(get_numbered_path(file_index))) ++file_index;

  std::optional<TokenFile> out;
  auto next_path = job.files.begin();
  // The number of tokens that the open file still needs.
  std::uint64_t file_capacity = 0;
  const auto append = [&](std::span<const TokenId> ids) {
    while (!ids.empty()) {
      if (file_capacity == 0) {
        file_capacity = choose_file_token_count(remaining_count, max_file_token_count);
        remaining_count -= file_capacity;
        out.emplace(job.storage, reader, *next_path++)
            .file->append(make_llmc_header(TokenFile::is_uint16(reader), file_capacity));
      }
      const std::size_t id_count = std::min<std::size_t>(file_capacity, ids.size());
      out->append(ids.first(id_count));
      ids = ids.subspan(id_count);
      file_capacity -= id_count;
      if (file_capacity == 0) out->file->commit();
    }
  };
  Buffer<TokenId> ids;
  for (std::size_t row_index = 0; row_index < job.dataset.size(); ++row_index) {
    reader.read(row_index, ids);
    append(delimiter);
    append(reader.strip_affixes(ids));
  }
}

void export_nanogpt(ExportJob& job) {
  const TokenRowReader reader(job.dataset, job.get_token_field());
  if (!TokenFile::is_uint16(reader)) {
    throw UsageError(
        fmt::format("nanoGPT reads uint16, which cannot hold this tokenizer's {} ids; use npy",
                    reader.tokenizer.get_id_limit()));
  }
  const auto validation = job.dataset.open_validation();
  job.register_outputs({join_path(job.options.path, "train.bin")});
  const std::string validation_path = join_path(job.options.path, "val.bin");
  if (validation) job.register_outputs({validation_path});
  if (!validation) job.schedule_removal_if_exists(validation_path);
  if (validation) verify_checksums(*validation, validation->size(), job.options.thread_count);
  write_all_token_rows(job.storage, reader, job.files[0], /*index_file=*/nullptr);
  if (validation)
    write_all_token_rows(job.storage, {*validation, validation->get_field(reader.field.name)},
                         job.files[1], /*index_file=*/nullptr);
}

void export_datatrove(ExportJob& job) {
  const TokenRowReader reader(job.dataset, job.get_token_field());
  const std::string& output_path = job.options.path;
  const std::string path = output_path.ends_with(".ds")
                               ? output_path
                               : join_path(output_path, reader.field.name + ".ds");
  job.register_outputs({path, path + ".index", path + ".metadata"});
  Storage& storage = job.storage;
  const auto index_file = storage.create(job.files[1]);
  const std::uint64_t token_count = write_all_token_rows(storage, reader, path, index_file.get());
  index_file->commit();
  const Json tokenizer_name =
      job.dataset.get_manifest().recipe.get_json()["fields"][reader.field.name]["tokenizer"];
  // The metadata has three lines: "tokenizer|bytes per id", the token count, and its short form.
  storage.write(job.files[2], fmt::format("{}|{}\n{}\n{}", tokenizer_name.string(),
                                          TokenFile::is_uint16(reader) ? 2 : 4, token_count,
                                          format_token_count(token_count)));
}

}  // namespace tokenmill::exporters
