#include "formats/discovery/duplicate_files.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include "formats/discovery/file_roles.h"
#include "storage/streams.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Returns a key that is equal for the paths of two representations of the same rows.
std::string make_normalized_path_key(std::string_view path, InputFormat source_format) {
  path = strip_compression_extension(path);
  const auto format = infer_format(path);
  // A text file with the same stem as a table is usually a description of the table rather than a
  // copy, so its key keeps the extension.
  if (!format || format == InputFormat::kText || source_format == InputFormat::kText)
    return std::string(path);
  path.remove_suffix(get_extension(path).size());
  // Spark puts the codec before the extension, as in "a.snappy.parquet".
  for (const std::string_view codec :
       {".snappy", ".zstd", ".zst", ".gz", ".gzip", ".lz4", ".lz4raw", ".lzo", ".br", ".brotli"}) {
    if (format == InputFormat::kParquet && path.ends_with(codec)) path.remove_suffix(codec.size());
  }
  // Drop the shard count from a name such as "a-00001-of-00008".
  const std::size_t shard_count_offset = path.rfind("-of-");
  if (shard_count_offset != std::string_view::npos &&
      is_number(path.substr(shard_count_offset + 4)))
    path = path.substr(0, shard_count_offset + 4);
  return std::string(path) + ".*";
}

// Removes the text from a copy marker to the next ".", so that "a (1).jsonl" and "a copy.jsonl"
// become "a.jsonl". Returns "" if the file name has no marker.
std::string get_original_path(std::string_view path) {
  const std::size_t file_name_offset = path.rfind('/') + 1;
  for (const std::string_view marker : {" - Copy", " copy", " (", "("}) {
    const std::size_t begin = path.find(marker, file_name_offset);
    if (begin == std::string_view::npos) continue;
    const std::size_t end = std::min(path.find('.', begin), path.size());
    return std::string(path.substr(0, begin)).append(path.substr(end));
  }
  return {};
}

// Compares only the sizes and the first `kComparedBytes` bytes. Returns false for empty files.
bool has_same_size_and_prefix(Storage& storage, const DiscoveredFile& first,
                              const DiscoveredFile& second) {
  constexpr std::size_t kComparedBytes = std::size_t{1} << 20;
  const auto read_first_bytes = [&](const DiscoveredFile& file) {
    auto stream = storage.open(file.path, 0);
    return peek(stream, kComparedBytes);
  };
  return first.status.size == second.status.size && first.status.size > 0 &&
         read_first_bytes(first) == read_first_bytes(second);
}

// Throws DataError unless `first` and `second` are the same file. `evidence` says why they seem to
// hold the same rows.
void check_same_identity(const DiscoveredFile& first, const DiscoveredFile& second,
                         std::string_view evidence) {
  // Two links to one file are read once.
  if (first.status.identity == second.status.identity) return;
  throw DataError(
      fmt::format("{} and {} {}, so the same rows may be read twice; remove one, or to read both, "
                  "pass each by name",
                  first.path, second.path, evidence));
}

}  // namespace

void check_no_duplicates(Storage& storage, std::span<const DiscoveredFile> files,
                         InputFormat format) {
  ankerl::unordered_dense::map<std::string, const DiscoveredFile*> files_by_key;
  for (const DiscoveredFile& file : files) {
    const auto [entry, is_new] =
        files_by_key.emplace(make_normalized_path_key(file.path, format), &file);
    if (!is_new)
      check_same_identity(*entry->second, file,
                          "have names that differ only in the extension or the shard count");
  }
  for (const DiscoveredFile& file : files) {
    const std::string original_path = get_original_path(file.path);
    if (original_path.empty()) continue;
    const auto original = files_by_key.find(make_normalized_path_key(original_path, format));
    if (original != files_by_key.end() &&
        has_same_size_and_prefix(storage, *original->second, file))
      check_same_identity(*original->second, file, "have the same size and first bytes");
  }
}

}  // namespace tokenmill
