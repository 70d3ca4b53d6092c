#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "loader/packing/segment.h"
#include "tokenmill/loader/report.h"
#include "tokenmill/text/index_range.h"

namespace tokenmill {

/// The samples of a batch.
struct Selection {
  struct Sample {
    std::size_t dataset_index;
    /// The sampler's index for this sample. It does not depend on the rank or the batch size.
    std::uint64_t index;
    /// A range of indices into `segments`.
    IndexRange segment_range;
    std::uint64_t token_count;
    std::uint32_t source_index = 0;
    /// A segment that is shorter than its row takes this many of its ids from the row's end.
    std::uint32_t suffix_size = 0;
  };

  [[nodiscard]] std::span<const Segment> get_segments(const Sample& sample) const {
    return std::span(segments).subspan(sample.segment_range.begin, sample.segment_range.size());
  }
  void clear() {
    samples.clear();
    segments.clear();
  }

  std::vector<Sample> samples;
  std::vector<Segment> segments;
};

/// The positions `begin`, `begin + stride`, ... that are less than `end`.
struct PositionRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t stride = 1;
};

/// The order of one epoch. Each position is a sample, or a batch with `Packing::kBucket`.
class EpochOrder {
 public:
  virtual ~EpochOrder() = default;
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// Replaces `out` with the samples at the positions in [`begin`, `end`).
  virtual void select_samples(std::uint64_t begin, std::uint64_t end, Selection& out) const = 0;
  /// Adds the whole epoch's per-source counts to `report`.
  virtual void fill_report(EpochReport& report) const = 0;
};

/// Determines the sample order of each epoch from the epoch's index alone, so that its state is one
/// position, in format version 1. Thread-safe.
class Sampler {
 public:
  virtual ~Sampler() = default;
  /// The result must not outlive the sampler.
  [[nodiscard]] virtual std::shared_ptr<const EpochOrder> create_order(
      std::uint64_t epoch) const = 0;
  /// Writes, as JSON members, the settings that determine the sample order, other than the data,
  /// `shuffle` and `seed`.
  virtual void write_identity(JsonWriter& out) const = 0;
};

}  // namespace tokenmill
