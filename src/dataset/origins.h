#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "dataset/checksum_writer.h"
#include "dataset/file_names.h"

namespace tokenmill {

/// A run of a shard's rows that are consecutive in one input, one per line. `offset` is relative to
/// where the shard's work unit started in that input. A run with no rows represents a dropped
/// row whose origin is recorded.
struct OriginRun {
  std::uint64_t first_row;
  std::uint64_t input_index;
  InputOffset offset;
};

/// Writes the runs of one shard. A JSONL file with no dropped row is a single run.
class OriginWriter {
 public:
  OriginWriter(Storage& storage, const std::string& directory, std::size_t shard_index)
      : file_(storage, directory, get_origins_file_name(shard_index)) {}

  /// Records the origin of the shard's next row.
  void add(std::uint64_t input_index, InputOffset offset);
  /// Records the origin of a dropped row, as a run with no rows.
  void add_dropped(std::uint64_t input_index, InputOffset offset);
  [[nodiscard]] FileEntry commit() { return file_.commit(); }

 private:
  void write(const OriginRun& run);

  ChecksumWriter file_;
  std::uint64_t row_count_ = 0;
  std::optional<OriginRun> run_;
};

inline std::span<const OriginRun> view_origin_runs(std::string_view bytes) {
  return {reinterpret_cast<const OriginRun*>(bytes.data()), bytes.size() / sizeof(OriginRun)};
}

/// Returns the origin of a shard's row, given the `bytes` of the shard's origins file. Returns
/// nullopt if no run starts at or before `row_index`, which means that the file is damaged.
std::optional<OriginRun> find_origin(std::string_view bytes, std::uint64_t row_index);

}  // namespace tokenmill
