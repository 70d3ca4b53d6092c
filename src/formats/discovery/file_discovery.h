#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/formats/rows.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

struct DiscoveredFile {
  std::string path;
  FileStatus status;
};

struct Discovery {
  /// The directory at which the search started. Each path begins with it.
  std::string root;
  std::vector<DiscoveredFile> files;
  /// Files and directories that are not read, and that the user may have meant as data. A broken
  /// link has an empty `status.identity`.
  std::vector<DiscoveredFile> skipped;
};

/// Returns the files that `path` denotes. A file path denotes that file. A directory or a glob
/// denotes its data files in sorted order: those that a table's index lists
/// (formats/discovery/table_index.h), excluding the other roles of formats/discovery/file_roles.h
/// and paths for which `is_hidden` returns true. `format` is the source's `format` option.
///
/// No directory above the root is accessed, and each directory is listed once. Throws FileError if
/// `path` does not exist, and DataError if the files would yield duplicate or incomplete data, or
/// mix dataset splits.
Discovery discover_files(Storage& storage, const std::string& path, InputFormat format,
                         const std::function<bool(const std::string&)>& is_hidden);

/// Returns `pattern` up to the last slash before its first wildcard, or all of it if it has none.
std::string_view get_glob_root(std::string_view pattern);

}  // namespace tokenmill
