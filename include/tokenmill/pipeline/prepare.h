#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tokenmill/dataset/dataset.h"
#include "tokenmill/execution/run_options.h"
#include "tokenmill/recipe/recipe.h"

namespace tokenmill {

/// The size of a recipe's input, and the result of encoding the first rows of each source.
struct DryRunReport {
  std::size_t file_count = 0;
  std::uint64_t input_bytes = 0;
  /// An upper bound, since a work unit with no rows writes no shard.
  std::size_t max_shard_count = 0;
  /// The number of encoded rows that were kept, and the number dropped for each reason.
  std::uint64_t kept_count = 0;
  Counts dropped;
  /// The first invalid row, as "path:line: message".
  std::optional<std::string> first_reject;
};

/// Dry run: throws the errors that the start of the job would throw, and writes nothing.
DryRunReport try_recipe(const Recipe& recipe, const RunOptions& options = {});

/// Runs or resumes the job of `recipe`, and opens the resulting dataset.
Dataset prepare(const Recipe& recipe, const RunOptions& options = {});

struct PartReport {
  IndexRange shard_range;
  std::size_t total_shard_count;
};

/// Writes or resumes one of `part_count` ranges of the shards. The parts may run concurrently, on
/// any machines. `part_index` may be 0-based or 1-based: the index `part_count` selects the same
/// part as the index 0.
PartReport prepare_part(const Recipe& recipe, std::size_t part_index, std::size_t part_count,
                        const RunOptions& options = {});
/// Checks that the parts have written every shard, and then writes the manifest. Throws DataError
/// if a shard is missing.
Dataset finish_parts(const Recipe& recipe, const RunOptions& options = {});

}  // namespace tokenmill
