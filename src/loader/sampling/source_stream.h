#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "loader/sampling/lane.h"
#include "loader/sampling/schedule.h"

namespace tokenmill {

/// How much of a source has been consumed. It does not depend on the sample length or the ranks.
struct Cursor {
  bool operator==(const Cursor&) const = default;

  std::uint64_t pass = 0;
  /// One for each lane, or none at the start of the pass.
  std::vector<LaneCursor> lanes;
};

/// The unconsumed part of one pass over a source.
struct Pass {
  Pass(const SourcePacker& packer, const Cursor& cursor);

  std::uint64_t index;
  std::vector<Lane> lanes;
  std::uint64_t sample_count;
};

/// Which draws of a stage read one pass. Each draw reads its own lane until some lane has no full
/// sample left. From then on the pass **drains**: draws read what the lanes have left, one lane
/// after another. So a pass always ends before the next one starts.
struct PassSpan {
  [[nodiscard]] bool contains(std::uint64_t time) const {
    return begin_time <= time && time < end_time;
  }

  std::shared_ptr<const Pass> pass;
  /// The number of the source's draws before the pass, in all and in each lane.
  std::uint64_t first_draw = 0;
  std::vector<std::uint64_t> first_lane_draws;
  std::uint64_t begin_time = 0;
  std::uint64_t drain_time = 0;
  std::uint64_t end_time = 0;
  /// At `drain_time`: the number of draws so far, and the consumed units of each lane.
  std::uint64_t first_drain_draw = 0;
  std::vector<std::uint64_t> drain_offsets;
  /// The number of units that drain before each lane's, followed by the total.
  std::vector<std::uint64_t> drain_starts{0};
};

/// The samples that one stage draws from a source, from a cursor on and through any number of
/// passes. A **time** is a position of the stage's schedule, or a count of the source's draws if
/// the source has one lane. Immutable.
class SourceStream {
 public:
  /// `packer` must outlive the stream. `schedule` may be null if the source has one lane.
  SourceStream(const SourcePacker& packer, Cursor start, std::shared_ptr<const Schedule> schedule,
               std::uint32_t source_index);

  [[nodiscard]] const SourcePacker& get_packer() const { return *packer_; }
  [[nodiscard]] bool has_one_lane() const { return packer_->geometry.lane_count == 1; }
  /// Returns the number of draws before `time`.
  [[nodiscard]] std::uint64_t count_draws(std::uint64_t time) const;
  [[nodiscard]] std::uint64_t count_lane_draws(std::uint32_t lane, std::uint64_t time) const;
  /// Returns the span of the pass that the first draw at or after `time` reads.
  [[nodiscard]] PassSpan find_span(std::uint64_t time) const;
  [[nodiscard]] Cursor get_cursor(std::uint64_t time) const;
  /// Returns the tokens of the draws before `time`, and the batches that end within them.
  [[nodiscard]] WindowCounts count_consumed(std::uint64_t time) const;
  /// Returns the fraction of the start cursor's pass that precedes the cursor.
  [[nodiscard]] double get_start_fraction() const;
  /// For Packing::kBucket: returns the number of draws in the first `batch_count` batches.
  [[nodiscard]] std::uint64_t count_draws_in_batches(std::uint64_t batch_count) const;

  /// Calls `visit(lane, units)` for the lane units of the draw at `time`, which `span` contains.
  /// `lane` and `lane_draw` are that draw's lane, and the number of earlier draws in it.
  void for_each_unit_range(const PassSpan& span, std::uint64_t time, std::uint32_t lane,
                           std::uint64_t lane_draw, const auto& visit) const {
    const std::uint64_t unit_count = packer_->get_sample_unit_count();
    if (time < span.drain_time) {
      const std::uint64_t begin = (lane_draw - span.first_lane_draws[lane]) * unit_count;
      return visit(lane, IndexRange{begin, begin + unit_count});
    }
    const auto& starts = span.drain_starts;
    std::uint64_t begin = (count_draws(time) - span.first_drain_draw) * unit_count;
    for (const std::uint64_t end = std::min(begin + unit_count, starts.back()); begin < end;) {
      lane =
          static_cast<std::uint32_t>(std::ranges::upper_bound(starts, begin) - starts.begin() - 1);
      const std::uint64_t offset = span.drain_offsets[lane] + begin - starts[lane];
      const std::uint64_t size = std::min(end, starts[lane + 1]) - begin;
      visit(lane, IndexRange{offset, offset + size});
      begin += size;
    }
  }

 private:
  [[nodiscard]] std::shared_ptr<const Pass> open_pass(std::uint64_t later_pass_index) const;
  [[nodiscard]] std::vector<std::uint64_t> count_consumed_units(const PassSpan& span,
                                                                std::uint64_t time) const;
  void find_times(std::uint64_t time, PassSpan& span) const;

  const SourcePacker* packer_;
  Cursor start_;
  std::shared_ptr<const Schedule> schedule_;
  std::uint32_t source_index_;
  std::shared_ptr<const Pass> first_pass_;
};

}  // namespace tokenmill
