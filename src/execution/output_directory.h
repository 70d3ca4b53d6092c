#pragma once

#include <memory>
#include <optional>
#include <string>

#include "execution/job_record.h"
#include "execution/receipt.h"

namespace tokenmill {

/// A job's locked output directory. The job record is written first, then a receipt for each
/// finished unit, and the manifest last, so the directory always reflects the job's progress. The
/// directory's files are listed in one pass, since a request per file would be slow in an object
/// store.
class OutputDirectory {
 public:
  enum class LockMode : std::uint8_t {
    kExclusive,
    /// Shared with the job's other parts, which are concurrent calls of `prepare_part`.
    kShared,
    /// Exclusive, and requires that a part has already run.
    kExclusiveAfterParts
  };
  /// Throws UsageError if the directory belongs to another job, or holds files that this job would
  /// replace.
  OutputDirectory(const Job& job, std::size_t unit_count, LockMode lock_mode);

  [[nodiscard]] const JobRecord& get_record() const { return record_; }
  /// Returns true if the manifests exist. This function and `read_receipts` use the directory
  /// listing from the last `refresh_listing`.
  [[nodiscard]] bool is_finished() const;
  /// Returns an entry for each unit in `unit_range`: its receipt if the unit is finished and its
  /// files have the sizes in the receipt, and otherwise nullopt.
  [[nodiscard]] std::vector<std::optional<Receipt>> read_receipts(IndexRange unit_range) const;
  void refresh_listing();

  /// Removes the receipts, which the manifest supersedes, and the partial files of killed writers.
  void remove_temporary_files();
  /// Called after a failure. If no shard is finished, removes the job's files, so that a corrected
  /// job does not need `overwrite`.
  void roll_back_if_empty();

 private:
  [[nodiscard]] std::string get_path(std::string_view name) const {
    return join_path(directory_, name);
  }
  [[nodiscard]] const FileStatus* find_status(std::string_view name) const;
  [[nodiscard]] std::optional<Receipt> read_receipt(std::size_t unit_index) const;
  [[nodiscard]] std::vector<std::string> list_partial_files(Json record) const;
  void check_same_job(const Job& job, Json stored_record) const;
  void check_no_overwrite(const Job& job, const std::vector<std::string>& replaceable) const;
  void remove_files(std::span<const std::string> names);
  void remove_job_files(Json record);

  Storage& storage_;
  bool skips_invalid_rows_;
  std::string directory_;
  std::size_t unit_count_;
  JobRecord record_;
  // Whether the directory existed before this object was constructed.
  bool existed_;
  std::shared_ptr<void> lock_;
  // Includes the files in the validation directory.
  DirectoryListing listing_;
};

}  // namespace tokenmill
