#include "formats/discovery/directory_walker.h"

#include <fnmatch.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

bool is_directory(const std::optional<FileStatus>& status) {
  return status && status->kind == FileStatus::Kind::kDirectory;
}

FileRole get_entry_role(const std::string& name, const std::optional<FileStatus>& status,
                        const DirectoryListing& siblings) {
  // The `datasets` library caches the results of `map` and `shuffle` in the directory of the source
  // dataset.
  const bool is_cache = (name.starts_with("cache-") && name.ends_with(".arrow")) ||
                        (name.starts_with("tmp") && !name.contains('.') && !is_directory(status));
  if (is_cache && siblings.contains("dataset_info.json")) return FileRole::kToolState;
  // The snapshots of a Hub cache are links to its blobs.
  if ((name == "blobs" || name == "refs") && siblings.contains("snapshots") &&
      siblings.contains("blobs"))
    return FileRole::kToolState;
  return get_file_role(name, is_directory(status));
}

}  // namespace

const DirectoryListing& DirectoryWalker::list_directory(const std::string& directory) {
  const std::string key = join_path(directory, "");
  if (const auto cached = listings_.find(key); cached != listings_.end()) return cached->second;
  check_cancelled();
  const std::string path = directory.empty() ? "." : directory;
  const DirectoryListing& listing = listings_.emplace(key, storage_.list(path)).first->second;
  has_success_marker |= listing.contains("_SUCCESS");
  if (auto index = read_table_index(storage_, path, listing)) tables[key] = {*std::move(index)};
  return listing;
}

void DirectoryWalker::add_directory(const std::string& directory, const FileStatus& status) {
  if (!open_directories_.insert(status.identity).second) return;
  const DirectoryListing& listing = list_directory(directory);
  check_single_dataset(storage_, directory, listing);
  if (const auto table = tables.find(join_path(directory, "")); table != tables.end())
    table->second.is_fully_walked = true;
  for (const auto& [name, entry_status] : listing) {
    if (name.starts_with('.')) continue;
    add_entry(
        {join_path(directory, name), entry_status, get_entry_role(name, entry_status, listing)});
  }
  open_directories_.erase(status.identity);
}

void DirectoryWalker::add_entry(Entry entry) {
  if (entry.role == FileRole::kToolState) return;
  if (entry.role == FileRole::kData && entry.status && is_directory(entry.status)) {
    add_directory(entry.path, *entry.status);
  } else {
    entries.push_back(std::move(entry));
  }
}

void DirectoryWalker::add_glob(const std::string& root, const std::string& pattern) {
  try {
    list_directory(root);
  } catch (const FileError& error) {
    if (error.code() != ENOENT && error.code() != ENOTDIR) throw;
    return;
  }
  const std::filesystem::path relative_path(pattern);
  const std::vector<std::string> components(relative_path.begin(), relative_path.end());
  std::vector<Entry> matches;
  // A URL has no link cycles, and credentials may grant access only below the root.
  const auto root_status = is_url(root) ? FileStatus{.kind = FileStatus::Kind::kDirectory}
                                        : storage_.get_status(root.empty() ? "." : root);
  match_components({root, root_status}, components, matches);
  std::ranges::sort(matches, {}, &Entry::path);
  for (Entry& match : matches) {
    if (get_file_name(match.path) == "dataset_dict.json") {
      const std::string directory = std::filesystem::path(match.path).parent_path();
      check_single_dataset(storage_, directory, list_directory(directory));
    }
    match.is_match = true;
    add_entry(std::move(match));
  }
}

void DirectoryWalker::match_components(const Entry& parent, std::span<const std::string> components,
                                       std::vector<Entry>& matches) {
  if (components.empty()) return matches.push_back(parent);
  if (!parent.status || !is_directory(parent.status) || parent.role != FileRole::kData) return;
  const std::string& component = components[0];
  const auto remaining = components.subspan(1);
  if (component.empty() || component == "." || component == "..")
    return match_components({join_path(parent.path, component), parent.status}, remaining, matches);
  const DirectoryListing& listing = list_directory(parent.path);
  // An entry whose name equals `component` is read regardless of its role, even if the name
  // contains wildcards.
  if (const auto literal_match = listing.find(component); literal_match != listing.end())
    return match_components({join_path(parent.path, component), literal_match->second}, remaining,
                            matches);
  const bool is_recursive = component == "**";
  if (is_recursive && !open_directories_.insert(parent.status->identity).second) return;
  if (is_recursive) match_components(parent, remaining, matches);
  for (const auto& [name, status] : listing) {
    if (fnmatch(component.c_str(), name.c_str(), FNM_PERIOD) != 0) continue;
    Entry child{join_path(parent.path, name), status, get_entry_role(name, status, listing)};
    // A pattern such as "*.bak" explicitly selects entries of its own role, so they are data.
    if (child.role == get_entry_role(component, status, listing)) child.role = FileRole::kData;
    match_components(child, is_recursive ? components : remaining, matches);
  }
  if (is_recursive) open_directories_.erase(parent.status->identity);
}

}  // namespace tokenmill
