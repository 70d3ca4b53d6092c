#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dataset/export/staged_files.h"
#include "tokenmill/dataset/export.h"

namespace tokenmill::exporters {

/// The state of a running export.
struct ExportJob {
  /// Checks that each of `paths` may be written, and appends it to `files`. Called for all outputs
  /// before any is written.
  void register_outputs(const std::vector<std::string>& paths);
  /// Schedules the removal of a stale file of an earlier export, which a trainer would read
  /// together with the new files. Throws UsageError unless `path` may be replaced.
  /// `storage.publish()` removes the file, once the new files are written. Returns true if `path`
  /// exists.
  bool schedule_removal_if_exists(const std::string& path);
  /// Returns the field that `options.field` names, or by default the dataset's only field, or its
  /// only field that is not an annotation, such as an id or a label. Throws UsageError if there is
  /// no such field.
  [[nodiscard]] const StoredField& get_field() const;
  /// Returns `get_field()`. Throws UsageError unless it has token ids and no loss mask.
  [[nodiscard]] const StoredField& get_token_field() const;
  [[noreturn]] void throw_non_text_field_error() const;

  const Dataset& dataset;
  const ExportOptions& options;
  /// All output is written through this storage.
  StagedFiles storage{dataset.get_storage()};
  /// The registered output paths.
  std::vector<std::string> files;
  /// The number of text cells that were prefixed with an apostrophe, so that a spreadsheet does not
  /// evaluate them.
  std::uint64_t escaped_cell_count = 0;
};

/// The approximate size of the chunk of a dataset that is in memory at a time.
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

void export_table(ExportJob& job, TableFormat format);
void export_text(ExportJob& job);
void export_npy(ExportJob& job);
void export_megatron(ExportJob& job);
void export_llmc(ExportJob& job);
void export_nanogpt(ExportJob& job);
void export_datatrove(ExportJob& job);

}  // namespace tokenmill::exporters
