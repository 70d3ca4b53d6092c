#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/pool.h"
#include "loader/sampling/mixture_plan.h"
#include "loader/sampling/order.h"

namespace tokenmill {

/// The samples of one epoch of a MixturePlan, from a PlanOrigin on. Positions count from the
/// epoch's start. Thread-safe.
class MixtureOrder {
 public:
  struct Stage {
    /// Returns the time of a source's stream at a position of the epoch.
    [[nodiscard]] std::uint64_t get_time(std::uint32_t source_index, std::uint64_t position) const;

    const StagePlan* plan;
    IndexRange positions;
    std::vector<std::uint64_t> draw_counts;
    /// With Packing::kBucket, its draws are batches.
    std::shared_ptr<const Schedule> schedule;
    std::vector<SourceStream> streams;
  };
  /// A window that a sample reads.
  struct WindowRead {
    const std::shared_ptr<const SourcePacker>& packer;
    std::uint32_t source_index;
    WindowId window_id;
    /// Whether the sample is one of the last few of its pass, which read other ranks' lanes.
    bool is_in_short_drain;
  };

  /// Throws UsageError if a cursor is out of range, or if the epoch needs more samples than a
  /// source has and the plan does not repeat.
  explicit MixtureOrder(std::shared_ptr<const PlanOrigin> origin);
  MixtureOrder(const MixtureOrder&) = delete;
  MixtureOrder& operator=(const MixtureOrder&) = delete;
  ~MixtureOrder();

  [[nodiscard]] const std::shared_ptr<const PlanOrigin>& get_origin() const { return origin_; }
  [[nodiscard]] const MixturePlan& get_plan() const { return *origin_->plan; }
  /// Returns one element for each stage of the plan. A stage that precedes the origin is empty.
  [[nodiscard]] const std::vector<Stage>& get_stages() const { return stages_; }
  [[nodiscard]] std::uint64_t get_end_position() const { return stages_.back().positions.end; }
  /// Returns true if some source has several lanes. A rank must then take the positions that equal
  /// it modulo the world size, to read only its own lanes.
  [[nodiscard]] bool has_lanes() const { return lane_count_ > 1; }

  /// Replaces `out` with the samples at `positions`.
  void select_samples(PositionRange positions, Selection& out) const;
  /// Calls `visit` for each window that the samples at `positions` read.
  void for_each_window(PositionRange positions,
                       const std::function<void(const WindowRead&)>& visit) const;

  [[nodiscard]] std::vector<Cursor> get_cursors(std::uint64_t position) const;
  /// Returns the progress of the epoch at `position`, which is the start of step `step_count`.
  [[nodiscard]] EpochProgress get_progress(std::uint64_t step_count, std::uint64_t position) const;
  /// Returns a source's pass count at the start of the epoch.
  [[nodiscard]] double get_epoch_start_passes(std::size_t source_index) const;
  /// Returns the start of the next epoch. `step_count` is the number of steps in this one.
  [[nodiscard]] PlanOrigin get_next_origin(std::uint64_t step_count) const;

 private:
  struct Scratch;
  struct SourceDraw;

  void add_stage(const StagePlan& plan, std::vector<Cursor> cursors,
                 std::vector<std::uint64_t> draw_counts);
  void add_budgeted_stages();
  [[nodiscard]] std::vector<std::uint64_t> count_epoch_draws() const;
  [[nodiscard]] const Stage& find_stage(std::uint64_t position) const;
  void for_each_draw(PositionRange positions, const auto& visit) const;

  std::shared_ptr<const PlanOrigin> origin_;
  // The least common multiple of the sources' lane counts.
  std::uint32_t lane_count_ = 1;
  std::vector<Stage> stages_;
  mutable Pool<Scratch> scratch_pool_;
};

/// Returns the start of `epoch`, given `origin`, the start of that epoch or of an earlier one. The
/// time does not depend on the number of epochs between them, unless the plan has stages.
PlanOrigin advance_to_epoch(PlanOrigin origin, std::uint64_t epoch);

}  // namespace tokenmill
