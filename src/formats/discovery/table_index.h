#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// The list of the files in a directory that hold a table's current rows, as recorded by the tool
/// that wrote the table.
struct TableIndex {
  /// Whether `relative_path`, which is not among `files`, is the tool's own cache, metadata or
  /// superseded data.
  [[nodiscard]] bool is_tool_file(std::string_view relative_path) const;

  /// The path of the index, for error messages.
  std::string path;
  /// Relative to the directory, in the order of their rows.
  std::vector<std::string> files;
  /// True for a Delta Lake table, and false for the output of `save_to_disk`.
  bool is_delta = false;
};

/// Returns the index of `directory`, if Delta Lake or `datasets.Dataset.save_to_disk` wrote the
/// directory. Throws DataError for a table that cannot be read by concatenating a set of files,
/// such as an Iceberg or Hudi table.
std::optional<TableIndex> read_table_index(Storage& storage, const std::string& directory,
                                           const DirectoryListing& listing);

/// Throws DataError, which lists the paths to choose from, if `directory` holds several datasets
/// that must not be merged: the splits of a DatasetDict, or the revisions in a Hub cache.
void check_single_dataset(Storage& storage, const std::string& directory,
                          const DirectoryListing& listing);

}  // namespace tokenmill
