#include "formats/discovery/table_index.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "formats/hive_partition.h"
#include "storage/git_lfs.h"
#include "text/lines.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json.h"

namespace tokenmill {
namespace {

bool has_directory(const DirectoryListing& listing, std::string_view name) {
  const auto entry = listing.find(name);
  return entry != listing.end() && entry->second &&
         entry->second->kind == FileStatus::Kind::kDirectory;
}

JsonDocument load_json(Storage& storage, const std::string& path) {
  const SharedBytes file = storage.map(path);
  check_not_lfs_pointer(file.bytes, path);
  return {file.bytes, path};
}

// Reads the "state.json" that `save_to_disk` of the `datasets` library writes. Returns nullopt if
// the file is not of that kind.
std::optional<TableIndex> read_saved_state(Storage& storage, const std::string& directory) {
  TableIndex index{.path = join_path(directory, "state.json")};
  const JsonDocument document = load_json(storage, index.path);
  const Json state = document.get_root();
  if (!state.is_object() || !state.find("_data_files")) return std::nullopt;
  for (const std::string_view key : {"_indices_data_files", "_indices_files"}) {
    if (const auto indices = state.find(key); indices && indices->size() > 0)
      throw DataError(
          index.path +
          ": an early version of the datasets library saved a row selection separately from these "
          "rows; load the dataset with that version, call flatten_indices, and save it again");
  }
  for (const Json file : state["_data_files"].items())
    index.files.push_back(file["filename"].as<std::string>());
  return index;
}

[[noreturn]] void throw_unsupported_table(const std::string& directory, std::string_view reason) {
  throw DataError(fmt::format(
      "{}: {}, so its files are not its rows; export the table to Parquet, or read it with its own "
      "library and pass the result as a source's data",
      directory, reason));
}

void apply_delta_action(Json action, const std::string& directory, std::set<std::string>& files) {
  if (const auto removed = action.find("remove"))
    files.erase(decode_percent_escapes((*removed)["path"].string()));
  if (const auto added = action.find("add")) {
    if (added->find("deletionVector"))
      throw_unsupported_table(directory, "this Delta table has deletion vectors");
    files.insert(decode_percent_escapes((*added)["path"].string()));
  }
  const auto metadata = action.find("metaData");
  const auto configuration = metadata ? metadata->find("configuration") : std::nullopt;
  if (configuration &&
      configuration->get<std::string>("delta.columnMapping.mode", "none") != "none")
    throw_unsupported_table(directory, "this Delta table has column mapping");
}

// Replays every commit of a Delta Lake log. Checkpoints are not read, since they only summarize
// commits, so a log whose old commits were deleted is unsupported.
TableIndex read_delta_log(Storage& storage, const std::string& directory) {
  constexpr std::size_t kVersionDigits = 20;
  TableIndex index{.path = join_path(directory, "_delta_log"), .is_delta = true};
  std::set<std::string> files;
  std::uint64_t version = 0;
  for (const auto& [name, status] : storage.list(index.path)) {
    if (name.find_first_not_of("0123456789") != kVersionDigits) continue;
    const std::string_view suffix = std::string_view(name).substr(kVersionDigits);
    const bool is_checkpoint = suffix.starts_with(".checkpoint.");
    if (suffix != ".json" && !is_checkpoint) continue;
    if (!name.starts_with(fmt::format("{:020}", version)))
      throw_unsupported_table(directory,
                              fmt::format("the log of this Delta table lacks commit {}", version));
    if (is_checkpoint) continue;
    check_cancelled();
    ++version;
    const std::string path = join_path(index.path, name);
    const SharedBytes commit = storage.map(path);
    for_each_line(commit.bytes, [&](std::string_view line, std::uint64_t) {
      if (!is_blank(line))
        apply_delta_action(JsonDocument(line, path).get_root(), directory, files);
    });
  }
  index.files.assign(files.begin(), files.end());
  return index;
}

bool is_iceberg_table(Storage& storage, const std::string& directory,
                      const DirectoryListing& listing) {
  return has_directory(listing, "metadata") && has_directory(listing, "data") &&
         std::ranges::any_of(
             std::views::keys(storage.list(join_path(directory, "metadata"))),
             [](const std::string& name) { return name.contains(".metadata.json"); });
}

[[noreturn]] void throw_several_datasets(const std::string& directory, std::string_view reason,
                                         std::vector<std::string> choices) {
  for (std::string& choice : choices) choice = join_path(directory, choice);
  throw DataError(
      fmt::format("{}: {}; use one or more of {}", directory, reason, fmt::join(choices, ", ")));
}

}  // namespace

bool TableIndex::is_tool_file(std::string_view relative_path) const {
  if (is_delta) return relative_path.ends_with(".parquet");
  return !relative_path.contains('/') &&
         (relative_path == "state.json" || relative_path.ends_with(".arrow") ||
          relative_path.starts_with("tmp"));
}

std::optional<TableIndex> read_table_index(Storage& storage, const std::string& directory,
                                           const DirectoryListing& listing) {
  if (has_directory(listing, ".hoodie")) throw_unsupported_table(directory, "this is a Hudi table");
  if (is_iceberg_table(storage, directory, listing))
    throw_unsupported_table(directory, "this is an Iceberg table");
  if (has_directory(listing, "_delta_log")) return read_delta_log(storage, directory);
  const auto is_arrow = [](const std::string& name) { return name.ends_with(".arrow"); };
  if (listing.contains("state.json") && (listing.contains("dataset_info.json") ||
                                         std::ranges::any_of(std::views::keys(listing), is_arrow)))
    return read_saved_state(storage, directory);
  return std::nullopt;
}

void check_single_dataset(Storage& storage, const std::string& directory,
                          const DirectoryListing& listing) {
  if (listing.contains("dataset_dict.json")) {
    std::vector<std::string> splits;
    load_json(storage, join_path(directory, "dataset_dict.json")).get_root()["splits"].read(splits);
    throw_several_datasets(directory,
                           "this is a saved DatasetDict, with a directory for each split",
                           std::move(splits));
  }
  if (!has_directory(listing, "snapshots") || !has_directory(listing, "blobs")) return;
  std::vector<std::string> snapshots;
  for (const auto& [name, status] : storage.list(join_path(directory, "snapshots"))) {
    if (!name.starts_with('.')) snapshots.push_back("snapshots/" + name);
  }
  if (snapshots.size() > 1)
    throw_several_datasets(directory, "this Hub cache has several revisions", std::move(snapshots));
}

}  // namespace tokenmill
