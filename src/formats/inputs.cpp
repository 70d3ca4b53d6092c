#include "formats/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "formats/discovery/file_discovery.h"
#include "formats/discovery/file_roles.h"
#include "formats/svmlight/svmlight_format.h"
#include "formats/text_checks.h"
#include "json/json_scan.h"
#include "json/options.h"
#include "storage/compression.h"
#include "storage/git_lfs.h"
#include "storage/streams.h"
#include "storage/transcoding.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

using Kind = FileStatus::Kind;

// Many corpora name their JSONL files ".json". Reading by line is faster, and can skip a bad row.
bool starts_with_json_line(std::unique_ptr<ByteStream> text) {
  const std::string first_bytes = peek(text, std::size_t{64} << 10);
  const std::size_t first_offset = first_bytes.find_first_not_of(json_scan::kWhitespace);
  if (first_offset == std::string::npos || first_bytes[first_offset] != '{') return false;
  const std::size_t newline_offset = first_bytes.find('\n', first_offset);
  return newline_offset == std::string::npos ||
         first_bytes[first_bytes.find_last_not_of(json_scan::kWhitespace, newline_offset)] == '}';
}

// The options of a source, as they apply to one of its files in `format`.
ReadOptions get_file_options(ReadOptions options, InputFormat format) {
  // With `row_path`, each line of a JSONL file is a JSON document that holds its own list of rows.
  options.format = options.row_path && format == InputFormat::kJsonl ? InputFormat::kJson : format;
  // These formats specify UTF-8.
  if (options.is_arrow() || format == InputFormat::kWet ||
      (options.encoding && is_utf8_name(*options.encoding)))
    options.encoding.reset();
  return options;
}

InputFile make_input_file(DiscoveredFile file, const ReadOptions& options) {
  auto format = options.format == InputFormat::kAuto ? infer_format(file.path) : options.format;
  if (!format && options.row_path) format = InputFormat::kJson;
  return {.path = std::move(file.path),
          .status = std::move(file.status),
          .options = get_file_options(options, format.value_or(InputFormat::kText)),
          .is_format_unknown = !format};
}

// Text files get no partitions, because every column of a text file is its text.
void assign_partitions(std::span<InputFile> files, std::size_t root_size) {
  std::vector<std::string_view> relative_paths;
  for (const InputFile& file : files)
    relative_paths.push_back(std::string_view(file.path).substr(root_size));
  auto partitions = infer_partitions(relative_paths);
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (files[index].options.format != InputFormat::kText)
      files[index].partitions = std::move(partitions[index]);
  }
}

// Sets the members of `file` that depend on its content. Throws if the content contradicts the
// format that the file's name implies.
void inspect_content(Storage& storage, InputFile& file, bool is_format_inferred) {
  const bool is_arrow_input = file.options.is_arrow();
  if (file.status.kind != Kind::kFile ||
      (is_arrow_input && file.status.size >= kLfsPointerSizeLimit))
    return;
  auto stream = storage.open(file.path, 0);
  const std::string first_bytes = peek(stream, kLfsPointerSizeLimit);
  check_not_lfs_pointer(first_bytes, file.path);
  if (is_arrow_input) return;
  file.is_compressed = is_compressed(first_bytes);
  if (file.options.format == InputFormat::kText) {
    auto text = decode_text_stream(std::move(stream), file.path, file.options.encoding);
    check_plain_text(text, file, is_format_inferred);
  } else if (file.options.has_items() && file.options.delimiter) {
    auto text = decode_text_stream(std::move(stream), file.path, file.options.encoding);
    file.has_key_delimiter =
        find_key_delimiter(file.options, peek(text, kItemSampleSize)).has_value();
  } else if (file.options.format == InputFormat::kJson && is_format_inferred &&
             !file.options.row_path &&
             starts_with_json_line(
                 decode_text_stream(std::move(stream), file.path, file.options.encoding))) {
    file.options.format = InputFormat::kJsonl;
  }
}

void check_options_apply(const ReadOptions& options, const std::vector<InputFile>& files) {
  const auto check_any_file_matches = [&](const auto& predicate, std::string_view message) {
    if (!files.empty() && std::ranges::none_of(files, predicate))
      throw UsageError(fmt::format("{}: {}", get_display_name(files[0].path), message));
  };
  if (options.row_path)
    check_any_file_matches(
        [](const InputFile& file) { return file.options.format == InputFormat::kJson; },
        "row_path applies to JSON files, and the input has none; set `format=json`");
  if (options.encoding && !is_utf8_name(*options.encoding))
    check_any_file_matches(
        [](const InputFile& file) { return file.options.encoding.has_value(); },
        "encoding does not apply to Parquet, Arrow or WET, which are UTF-8; unset `encoding`");
}

// Finds the first of `source_paths` whose root directory contains the absolute `path`, and returns
// the length of the prefix of `path` that ends with that root, or 0. A relative root is searched
// for within `path` rather than made absolute, since the working directory may have changed.
std::size_t find_root_size(const std::string& path, const std::vector<std::string>& source_paths) {
  for (const std::string& source_path : source_paths) {
    std::string root(get_glob_root(source_path));
    if (!is_url(root)) root = (std::filesystem::path("/") / root).lexically_normal();
    if (path.ends_with(root)) return path.size();
    const std::size_t root_index = path.find(join_path(root, ""));
    if (root_index != std::string::npos) return root_index + root.size();
  }
  return 0;
}

}  // namespace

InputFile InputFile::from_json(Json json, const ReadOptions& options) {
  InputFile file{
      json["path"].as<std::string>(),
      {.size = json["size"].unsigned_integer(), .version = json["version"].as<std::string>()},
      options,
      json["is_unlabelled"].boolean(),
      json["is_compressed"].boolean(),
      json["column"].as<std::string>()};
  file.options =
      get_file_options(options, static_cast<InputFormat>(json["format"].choice(kInputFormats)));
  json["partitions"].read(file.partitions);
  file.has_key_delimiter = json["has_key_delimiter"].boolean();
  if (!file.column.empty()) file.options.split = TextSplit::kLine;
  for (const Json aligned_file : json["aligned"].items())
    file.aligned.push_back(from_json(aligned_file, options));
  return file;
}

void InputFile::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("path", get_location());
    out.member("size", status.size);
    out.member("version", status.version);
    out.member("format", get_enum_name(options.format, kInputFormats));
    out.member("is_unlabelled", is_format_unknown);
    out.member("is_compressed", is_compressed);
    out.member("column", column);
    out.member("aligned", aligned);
    out.member("partitions", partitions);
    out.member("has_key_delimiter", has_key_delimiter);
  });
}

std::string InputFile::get_location() const {
  return status.kind == Kind::kFile ? to_absolute_path(path) : path;
}

InputFile find_aligned_files(Storage& storage, const std::map<std::string, std::string>& files,
                             ReadOptions options) {
  options.format = InputFormat::kText;
  options.split = TextSplit::kLine;
  std::vector<InputFile> input_files;
  for (const auto& [column, path] : files) {
    const auto status = storage.get_status(path);
    if (!status) throw FileError(path, "open", ENOENT);
    if (status->kind != Kind::kFile)
      throw UsageError(path +
                       ": each entry of `files` must be a regular file, not a directory or pipe");
    input_files.push_back(find_inputs(storage, {path}, options, [](const std::string&) {
                            return false;
                          }).files.at(0));
    input_files.back().column = column;
  }
  // Error messages name the primary file, so "src" goes first.
  std::ranges::stable_partition(input_files,
                                [](const InputFile& file) { return file.column == "src"; });
  InputFile primary = input_files.at(0);
  primary.aligned.assign(input_files.begin() + 1, input_files.end());
  return primary;
}

InputFile find_stored_input(Storage& storage, const std::string& path, const FileStatus& status,
                            const std::vector<std::string>& source_paths,
                            const ReadOptions& options) {
  InputFile file = make_input_file({path, status}, options);
  assign_partitions({&file, 1}, find_root_size(path, source_paths));
  if (file.options.is_arrow()) return file;
  auto stream = storage.open(path, 0);
  file.is_compressed = is_compressed(peek(stream, kCompressionSignatureSize));
  return file;
}

Inputs find_inputs(Storage& storage, const std::vector<std::string>& paths,
                   const ReadOptions& options,
                   const std::function<bool(const std::string&)>& is_hidden) {
  Inputs inputs;
  std::set<std::string> identities;
  std::vector<DiscoveredFile> skipped;
  for (const std::string& path : paths) {
    Discovery discovery = discover_files(storage, path, options.format, is_hidden);
    if (discovery.files.empty())
      throw DataError(path +
                      ": no file of a known format was found; check the path, or set `format`");
    const std::size_t first_index = inputs.files.size();
    for (DiscoveredFile& file : discovery.files) {
      if (identities.insert(file.status.identity).second)
        inputs.files.push_back(make_input_file(std::move(file), options));
    }
    assign_partitions(std::span(inputs.files).subspan(first_index), discovery.root.size());
    skipped.append_range(discovery.skipped);
  }
  // A file that was skipped in its directory is not reported if another path selects it, and is
  // reported only once.
  for (DiscoveredFile& file : skipped) {
    if (file.status.identity.empty() || identities.insert(file.status.identity).second)
      inputs.skipped_files.push_back(std::move(file.path));
  }
  check_options_apply(options, inputs.files);
  for_each_request(inputs.files.empty() ? "" : inputs.files[0].path, inputs.files.size(),
                   [&](std::size_t index) {
                     inspect_content(storage, inputs.files[index],
                                     options.format == InputFormat::kAuto);
                   });
  return inputs;
}

}  // namespace tokenmill
