#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loader/sampling/draw_counts.h"
#include "loader/sampling/source_stream.h"

namespace tokenmill {

/// What determines a source's shuffled order, with the loader's seed. A state stores it.
struct SourceShuffle {
  bool operator==(const SourceShuffle&) const = default;

  BlockGeometry geometry;
  std::uint64_t salt = 0;
};

struct StagePlan {
  /// Unset for a plan without stages, whose size follows from `samples`, the weights and `repeat`.
  std::optional<std::uint64_t> token_budget;
  std::optional<std::uint32_t> length;
  std::uint32_t batch_size;
  /// One for each source, or empty to weight the sources by size.
  std::vector<double> weights;
  std::vector<std::shared_ptr<const SourcePacker>> packers;
};

/// The options of a loader, resolved for its sources. Immutable once created.
struct MixturePlan {
  /// Returns the sum of `SampleTransform::get_reserve` over the transforms.
  using GetReserve = std::function<std::uint32_t(std::size_t source_index, std::uint32_t length)>;

  /// Throws UsageError if a source has no sample, or if the weights do not match the sources.
  static MixturePlan create(std::vector<Source> sources, std::span<const std::string> dataset_names,
                            const LoaderOptions& options, const GetReserve& get_reserve);
  /// Returns this plan for a run of `saved_lane_count` lanes, in which each source with an element
  /// of `saved_shuffles` keeps that shuffle.
  [[nodiscard]] MixturePlan adopt_shuffles(
      std::uint32_t saved_lane_count,
      std::span<const std::optional<SourceShuffle>> saved_shuffles) const;

  [[nodiscard]] bool has_stages() const { return stages[0].token_budget.has_value(); }
  [[nodiscard]] bool is_bucketed() const { return sources[0].packing == Packing::kBucket; }
  /// Returns the budget of a whole epoch of a plan without stages.
  [[nodiscard]] DrawBudget get_epoch_budget() const {
    return {stages[0].weights, options.samples, repeat};
  }
  /// Returns a checksum of everything that maps the sources' cursors to an epoch's samples.
  [[nodiscard]] std::string compute_identity() const;

  LoaderOptions options;
  std::vector<Source> sources;
  std::vector<std::string> data_checksums;
  std::uint32_t lane_count;
  bool repeat;
  std::vector<SourceShuffle> shuffles;
  std::vector<StagePlan> stages;
};

/// A count of steps, and what they contain over all ranks.
struct EpochProgress {
  std::uint64_t step_count = 0;
  std::uint64_t position_count = 0;
  /// Differs from `position_count` only with Packing::kBucket.
  std::uint64_t sample_count = 0;
  /// Including padding. 0 if the samples have no `length`.
  std::uint64_t token_count = 0;
};

/// The point from which a plan applies: the start of an epoch, or a state of another plan.
struct PlanOrigin {
  std::shared_ptr<const MixturePlan> plan;
  std::uint64_t epoch = 0;
  EpochProgress progress;
  std::vector<Cursor> cursors;
  /// For each source, its pass count at the start of the epoch. Unset if that is `cursors`.
  std::vector<std::optional<double>> epoch_start_passes;
  /// The size of the previous epoch, which a plan with a larger budget continues.
  EpochProgress previous_epoch;
  /// The state's entries for sources that the plan lacks, as a JSON object.
  JsonObject removed_sources;
};

}  // namespace tokenmill
