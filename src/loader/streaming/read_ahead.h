#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/process_local.h"
#include "loader/sampling/mixture_order.h"

namespace tokenmill {

/// The reads that a consumer makes in order, such as the steps of one rank.
struct ReadSequence {
  const MixtureOrder& order;
  /// Differs between any two sequences of one ReadAhead.
  std::uint64_t id;
  std::uint64_t end_index;
  std::function<PositionRange(std::uint64_t index)> get_positions;
};

/// Downloads the blocks of remote datasets that the next reads of a sequence need, concurrently,
/// and keeps each until its window is consumed. Thread-safe.
class ReadAhead {
 public:
  /// Keeps the bytes of one read available.
  struct Lease {
    FetchedBytes bytes;
    /// Whether some samples' blocks were not fetched, because other ranks read most of them.
    bool needs_segments = false;
  };

  /// `array_indices` has the arrays to fetch of each dataset.
  explicit ReadAhead(std::vector<std::vector<std::size_t>> array_indices);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  /// Cancels the downloads, and does not wait for them.
  ~ReadAhead();

  /// Waits for the blocks of read `index`, and starts on later reads. Throws a download's error.
  [[nodiscard]] Lease acquire(const ReadSequence& sequence, std::uint64_t index) const;
  /// Fetches exactly the segments of `selection` that are in no fetched block.
  void fetch_segments(const MixturePlan& plan, const Selection& selection, Lease& lease) const;

 private:
  struct Planner;

  std::vector<std::vector<std::size_t>> array_indices_;
  ProcessLocal<Planner> planner_;
};

}  // namespace tokenmill
