#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/dataset/dataset.h"

namespace tokenmill {

/// Reads all of `dataset` and its validation split, and checks checksums, indexes, ids and counts.
/// Returns a message for each error, but each check reports only its first error in a file. A
/// `thread_count` of 0 selects one thread per core.
std::vector<std::string> verify_dataset(const Dataset& dataset, std::size_t thread_count = 0);

/// Throws DataError on a checksum mismatch in the manifest, the stored tokenizers, vocabularies and
/// schemas, or the shards that contain the first `row_count` rows. Checks nothing if the dataset is
/// local and another dataset has since replaced it in its directory.
void verify_checksums(const Dataset& dataset, std::size_t row_count, std::size_t thread_count = 0);

/// Verifying this many bytes takes a fraction of a second.
inline constexpr std::uint64_t kMaxAutoVerifyBytes = std::uint64_t{1} << 30;

/// Call this once before reading rows. Runs `verify_checksums` for every shard if `verify` is true,
/// and does nothing if `verify` is false. If `verify` is unset, runs `verify_checksums` but
/// includes the shards only if the dataset is local and the shards total at most
/// `max_auto_verify_bytes`.
void verify_before_reading(const Dataset& dataset, std::optional<bool> verify = {},
                           std::uint64_t max_auto_verify_bytes = kMaxAutoVerifyBytes);

/// Statistics of the row lengths of one array.
struct LengthStatistics {
  LengthStatistics(const Dataset& dataset, std::size_t array_index);
  void write_json(JsonWriter& out) const;

  std::uint64_t min_length = 0;
  std::uint64_t max_length = 0;
  std::uint64_t total_length = 0;
  /// Row counts for the lengths 0, 1, 2 to 3, 4 to 7, and so on.
  std::vector<std::uint64_t> histogram;
};

}  // namespace tokenmill
