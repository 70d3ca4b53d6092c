#pragma once

#include "execution/job.h"

namespace tokenmill {

/// Everything that determines the bytes of a job's shards, as stored in its output.
class JobRecord {
 public:
  JobRecord(const Job& job, std::size_t unit_count);

  [[nodiscard]] Json get_json() const { return document_.get_root(); }
  /// Returns the checksum of this record. It is equal in all processes that run one job.
  [[nodiscard]] std::string_view get_checksum() const { return get_json()["id"].string(); }
  /// Returns the id that the output's record and receipts carry. It is the checksum, unless the job
  /// was started by a release with other options or keys.
  [[nodiscard]] std::string_view get_stored_id() const { return stored_id_; }
  void set_stored_id(std::string_view id) { stored_id_ = id; }

  /// Returns nullopt if `stored_record` describes this job. Otherwise returns the difference, as a
  /// phrase that completes "a dataset from". An option that `stored_record` lacks is compared at
  /// its default. `is_finished` states whether the stored job has written its manifests.
  [[nodiscard]] std::optional<std::string> find_difference(Json stored_record,
                                                           bool is_finished) const;

  void write() const;
  /// Throws UsageError unless the record in the output directory has this record's stored id. An
  /// object store has no locks, so writers call this function before they commit files.
  void verify_ownership() const;

 private:
  const Job& job_;
  std::string path_;
  std::string text_;
  JsonDocument document_;
  std::string stored_id_;
};

}  // namespace tokenmill
