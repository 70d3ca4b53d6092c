#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tokenmill/dataset/manifest.h"

namespace tokenmill {

/// The checkpoint of a finished work unit: its files and counts. The manifest sums the receipts.
struct Receipt {
  struct Split {
    /// Has no files if no row was kept. Its `start` is set only when the manifest is written.
    ShardEntry shard;
    /// The counters of each field.
    std::vector<Counts> counts;
    Counts rows_by_source;
  };
  /// The value of JobRecord::get_stored_id.
  std::string job_id;
  /// One entry for each of Job::get_split_directories.
  std::vector<Split> splits;
  std::optional<FileEntry> rejects;
  /// The number of dropped rows by reason.
  Counts dropped;
  /// The line count and row count of the unit's last slice. They determine the line and row at
  /// which the next unit starts, if that unit continues the same file.
  InputOffset last_slice_size;

  /// Returns nullopt if `text` fails its checksum.
  static std::optional<Receipt> from_text(std::string_view text, const std::string& path);
  [[nodiscard]] std::string to_text() const;
};

}  // namespace tokenmill
