#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "formats/discovery/file_roles.h"
#include "formats/discovery/table_index.h"

namespace tokenmill {

/// Collects the entries in directories and the matches of globs, without deciding which are read.
/// It enters only directories whose role is kData, and lists each directory once.
class DirectoryWalker {
 public:
  struct Entry {
    std::string path;
    /// Absent for a broken link.
    std::optional<FileStatus> status;
    /// Also kData if the glob explicitly selects entries of another role, as "*.bak" selects
    /// backups.
    FileRole role = FileRole::kData;
    /// Whether a glob matched the entry itself, rather than a directory above it.
    bool is_match = false;
  };
  struct IndexedTable {
    TableIndex index;
    /// Whether the entire directory was walked, so that each file of the index must be present.
    bool is_fully_walked = false;
  };

  explicit DirectoryWalker(Storage& storage) : storage_(storage) {}

  void add_directory(const std::string& directory, const FileStatus& status);
  /// `pattern` is relative to `root`, which need not exist.
  void add_glob(const std::string& root, const std::string& pattern);

  /// In the order in which their rows would be read, before any TableIndex filters or reorders
  /// them.
  std::vector<Entry> entries;
  /// Keyed by directory, with a trailing slash.
  std::map<std::string, IndexedTable> tables;
  /// Whether Hadoop or Spark has marked a directory as its output.
  bool has_success_marker = false;

 private:
  const DirectoryListing& list_directory(const std::string& directory);
  void add_entry(Entry entry);
  void match_components(const Entry& parent, std::span<const std::string> components,
                        std::vector<Entry>& matches);

  Storage& storage_;
  std::map<std::string, DirectoryListing> listings_;
  // The identities of the directories being walked, to detect symbolic link cycles.
  std::set<std::string> open_directories_;
};

}  // namespace tokenmill
