#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "base/pool.h"
#include "loader/collation/collator.h"
#include "loader/sampling/mixture_order.h"
#include "loader/streaming/read_ahead.h"
#include "tokenmill/loader/loader.h"

namespace tokenmill {

/// The stages of a loader: a sampler or a mixture plan, read-ahead, transforms and the collator.
struct Loader::Contents {
  Contents(std::vector<Dataset> input_datasets, LoaderOptions given_options,
           std::vector<std::string> names);

  /// Returns the sampler of a version 1 state: the field's, or else the first release's mixture.
  [[nodiscard]] const Sampler& get_version1_sampler() const;
  /// Writes everything that determines that sampler's order, so that a change can be detected.
  void write_version1_identity(JsonWriter& out) const;

  std::vector<Dataset> datasets;
  bool has_named_datasets;
  std::vector<std::string> dataset_names;
  /// Whether the packing was left to the loader, which may then choose one for each dataset.
  bool has_automatic_packing;
  /// The given options, with the defaults that depend on the data resolved.
  LoaderOptions options;
  std::unique_ptr<FieldSampler> field_sampler;
  Collator collator;
  std::vector<DatasetInput> inputs;
  std::vector<std::unique_ptr<SampleTransform>> transforms;
  /// Null if there is a `field_sampler`.
  std::shared_ptr<const MixturePlan> plan;
  /// The field sampler's epoch 0, which the constructor and nearly every caller need.
  std::shared_ptr<const EpochOrder> first_field_order;
  /// Set if some dataset is remote.
  std::optional<ReadAhead> read_ahead;
  mutable Pool<Batch> batch_pool;

 private:
  struct Version1Mixture {
    explicit Version1Mixture(const MixturePlan& plan);
    std::unique_ptr<Sampler> sampler;
  };
  Lazy<Version1Mixture> version1_mixture_;
};

/// Consecutive steps that have one shape.
struct StepRange {
  /// Returns the number of positions that all ranks together consume in a full step.
  [[nodiscard]] std::uint64_t get_step_size() const {
    return std::uint64_t{batch_size} * world_size;
  }
  [[nodiscard]] std::uint64_t get_end_step() const {
    return first_step + divide_rounding_up(positions.size(), get_step_size());
  }

  std::uint64_t first_step;
  /// The positions that are delivered. The last step may be incomplete.
  IndexRange positions;
  std::optional<std::uint32_t> length;
  std::uint32_t batch_size;
  std::uint32_t world_size;
};

struct EpochView::Contents {
  /// Throws UsageError if `start` is past the end of its epoch.
  Contents(std::shared_ptr<const Loader::Contents> loader_contents, const LoaderState& start);

  [[nodiscard]] std::size_t size() const { return step_ranges.back().get_end_step(); }
  /// Throws std::out_of_range if the view does not have step `step_index`.
  [[nodiscard]] const StepRange& find_step_range(std::size_t step_index) const;
  /// Returns the first position of a step over all ranks. `step_index` may be `size()`.
  [[nodiscard]] std::uint64_t get_position(std::size_t step_index) const;
  [[nodiscard]] PositionRange get_rank_positions(std::size_t step_index, std::uint32_t rank) const;
  /// Returns the end of the epoch's positions, including those that no step delivers.
  [[nodiscard]] std::uint64_t get_end_position() const;
  void select_samples(PositionRange positions, Selection& out) const;
  [[nodiscard]] EpochReport compute_report() const;

  std::shared_ptr<const Loader::Contents> loader;
  std::uint64_t epoch;
  /// Exactly one of the two orders is set.
  std::unique_ptr<const MixtureOrder> mixture_order;
  std::shared_ptr<const EpochOrder> version1_order;
  /// One for each stage. A range may be empty.
  std::vector<StepRange> step_ranges;
  std::uint64_t start_step;
  /// Unique in the process.
  std::uint64_t id;

 private:
  void add_step_range(const LoaderState& start, const EpochProgress& origin);
};

/// Returns the view of the epoch of `start`, or of the first later one that has a step left.
EpochView open_epoch_view(const std::shared_ptr<const Loader::Contents>& loader, LoaderState start);

}  // namespace tokenmill
