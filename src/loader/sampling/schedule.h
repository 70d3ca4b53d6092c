#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tokenmill {

/// Assigns a source to each position of a stage, in constant memory. A **draw** is one such use of
/// a source. Each source gets exactly its count, spread evenly over the stage and over each lane.
/// Position `p` belongs to lane `(first_position + p) % lane_count`. After `size()` positions the
/// schedule repeats with a new key, as the following epochs do.
class Schedule {
 public:
  struct Options {
    std::uint32_t lane_count = 1;
    std::uint64_t first_position = 0;
    std::uint64_t seed = 0;
    std::uint64_t epoch = 0;
    /// If false, the sources follow each other.
    bool interleaves = true;
  };
  struct Draw {
    std::uint32_t source_index;
    std::uint32_t lane;
    /// The number of the source's earlier draws in that lane.
    std::uint64_t index_in_lane;
  };

  Schedule(std::span<const std::uint64_t> draw_counts, const Options& options);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// `position` must be less than `size()`.
  [[nodiscard]] Draw get_draw(std::uint64_t position) const;
  /// Returns the number of a source's draws before `position`, in the lanes that equal `lane`
  /// modulo `lane_stride`, which must divide the lane count.
  [[nodiscard]] std::uint64_t count_draws(std::uint32_t source_index, std::uint64_t position,
                                          std::uint32_t lane = 0,
                                          std::uint32_t lane_stride = 1) const;

 private:
  struct Node;
  // A count of draws that are dealt to the lanes in turn.
  struct DealtCount {
    std::uint64_t per_lane;
    std::uint32_t remainder;
  };

  /// Returns the number of draws that the sources before `source_index` have in one period, in the
  /// lane of the position `lane_offset`.
  [[nodiscard]] std::uint64_t get_quota_before(std::uint32_t source_index,
                                               std::uint32_t lane_offset) const {
    const DealtCount& count = draws_before_[source_index];
    return count.per_lane + (lane_offset < count.remainder ? 1 : 0);
  }
  [[nodiscard]] std::uint64_t get_key(std::uint64_t period) const;

  Options options_;
  std::uint32_t first_lane_;
  std::uint64_t size_ = 0;
  // The draws of the sources before each source, followed by the total.
  std::vector<DealtCount> draws_before_{{}};
};

}  // namespace tokenmill
