#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "loader/packing/segment.h"
#include "tokenmill/base/random.h"
#include "tokenmill/loader/options.h"

namespace tokenmill {

/// The limits that packing observes. They may change during a run.
struct PackingLimits {
  bool operator==(const PackingLimits&) const = default;
  [[nodiscard]] std::array<std::uint32_t, 4> to_array() const {
    return {length, max_tokens, width_multiple, document_reserve};
  }

  /// The maximum count of stored tokens in a sample.
  std::uint32_t length = 0;
  /// For Packing::kBucket: the maximum padded token count of a batch, and a divisor of its width.
  std::uint32_t max_tokens = 0;
  std::uint32_t width_multiple = 1;
  /// For Packing::kBestFit: the tokens to leave free for each document of a sample but the first.
  std::uint32_t document_reserve = 0;
};

/// What `apply_overlong_policy` removed.
struct RemovedCounts {
  std::uint64_t token_count = 0;
  /// The rows that were dropped or are empty.
  std::uint64_t row_count = 0;
};

/// Splits, truncates or drops each of `documents` that has more than `length` tokens, and drops the
/// empty ones. `policy` must not be kAuto; kError drops.
RemovedCounts apply_overlong_policy(Buffer<Segment>& documents, std::uint32_t length,
                                    OverlongPolicy policy);

/// Documents that are shuffled and packed together. A window is consumed in **units**, which are
/// tokens with Packing::kConcat, and samples otherwise. Immutable.
class Window {
 public:
  /// `documents` must fit `limits`, unless `packing` is kConcat. If `random` is null, nothing is
  /// shuffled. The unit count and the batch count do not depend on `random`.
  Window(Buffer<Segment> documents, Packing packing, const PackingLimits& limits, Random* random);

  [[nodiscard]] std::uint64_t get_unit_count() const;
  /// Appends the segments of `units` to `out`. Extends `out.back()` if `may_extend` and the first
  /// segment continues it.
  void append_segments(IndexRange units, bool may_extend, std::vector<Segment>& out) const;
  /// Returns the token count of the first `unit_count` units.
  [[nodiscard]] std::uint64_t count_tokens(std::uint64_t unit_count) const;
  /// For kBucket, the unit count up to the end of each batch. Otherwise empty.
  [[nodiscard]] const std::vector<std::uint64_t>& get_batch_ends() const { return batch_ends_; }
  /// Removes the tokens of the first `unit_count` samples from `documents`, the input of
  /// `apply_overlong_policy` for this window. Only kSplit keeps part of a document.
  void remove_consumed(std::uint64_t unit_count, OverlongPolicy policy,
                       Buffer<Segment>& documents) const;

 private:
  void group_into_batches(const PackingLimits& limits, Random* random);
  [[nodiscard]] std::uint64_t get_first_segment(std::uint64_t sample_index) const {
    return packing_ == Packing::kBestFit ? starts_[sample_index] : sample_index;
  }

  Packing packing_;
  Buffer<Segment> segments_;
  // For kConcat, each segment's first token. For kBestFit, each sample's first segment. The total
  // follows.
  std::vector<std::uint64_t> starts_;
  std::vector<std::uint64_t> batch_ends_;
};

}  // namespace tokenmill
