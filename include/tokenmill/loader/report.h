#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/dataset/manifest.h"

namespace tokenmill {

/// Sample and token counts for an epoch, summed over all ranks.
struct EpochReport {
  struct Source {
    std::string name;
    /// The number of samples in one pass over the source, and the number that are drawn from it.
    std::uint64_t sample_count = 0;
    std::uint64_t drawn_count = 0;
    /// For one pass: the number of tokens that the `overlong` policy truncates or drops, and the
    /// number of rows that are empty or that the policy drops.
    std::uint64_t cut_token_count = 0;
    std::uint64_t dropped_row_count = 0;
    /// The number of stored tokens that are delivered. Unset for a version 1 state, and for a field
    /// that forms its own batches.
    std::optional<std::uint64_t> token_count;
    /// The number of passes that are drawn. The default is `drawn_count / sample_count`.
    std::optional<double> pass_count;
  };
  struct Stage {
    std::uint64_t first_step = 0;
    std::uint64_t step_count = 0;
    std::uint64_t token_count = 0;
    std::optional<std::uint32_t> length;
    std::vector<Source> sources;
  };

  /// The report covers `step_count` steps from `first_step`, which is 0 unless the plan or the step
  /// size was changed during the epoch.
  std::uint64_t first_step = 0;
  std::uint64_t step_count = 0;
  std::uint64_t sample_count = 0;
  std::uint64_t token_count = 0;
  std::uint64_t padding_count = 0;
  /// Samples that were drawn but are too few for a last step, and their tokens.
  std::uint64_t leftover_sample_count = 0;
  std::uint64_t leftover_token_count = 0;
  /// With several stages, each source's counts for one pass are those of the first stage.
  std::vector<Source> sources;
  std::vector<Stage> stages;
  /// Whether `write_json` writes the sources as an object by name, instead of as a list.
  bool has_named_sources = false;
  /// The counters of a field that forms its own batches, over the whole epoch, by their key in the
  /// JSON report.
  std::map<std::string, Counts> field_counts;

  void write_json(JsonWriter& out) const;
};

}  // namespace tokenmill
