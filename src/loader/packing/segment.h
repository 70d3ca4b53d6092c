#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tokenmill/base/buffer.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/text/index_range.h"

namespace tokenmill {

/// A contiguous range of the ids in one row of a dataset.
struct Segment {
  /// Returns the part of this segment that starts `offset` ids into it.
  [[nodiscard]] Segment get_part(std::uint32_t offset, std::uint32_t part_size) const {
    return {row_index, begin + offset, part_size, row_start};
  }
  [[nodiscard]] IndexRange get_id_range() const { return {begin, std::size_t{begin} + size}; }

  std::uint64_t row_index;
  std::uint32_t begin;
  std::uint32_t size;
  /// The number of ids in the dataset's earlier rows. It saves a cache miss in the row index.
  std::uint64_t row_start;
};

constexpr std::uint64_t divide_rounding_up(std::uint64_t dividend, std::uint64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

constexpr std::uint64_t round_up_to_multiple(std::uint64_t size, std::uint64_t multiple) {
  return divide_rounding_up(size, multiple) * multiple;
}

/// Sorts `segments` by `get_key(index)`, which must be below `key_count`, with a stable counting
/// sort. Returns the start index of each key's segments, followed by the segment count.
template <class GetKey>
std::vector<std::uint64_t> sort_by_key(Buffer<Segment>& segments, std::size_t key_count,
                                       const GetKey& get_key) {
  // The counts are stored at `key + 2`, so that `starts[key + 1]` serves as the write cursor of
  // `key`, and ends as the start of the next key.
  std::vector<std::uint64_t> starts(key_count + 2);
  for (std::size_t index = 0; index < segments.size(); ++index) ++starts[get_key(index) + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Buffer<Segment> sorted;
  sorted.resize(segments.size());
  for (std::size_t index = 0; index < segments.size(); ++index) {
    check_cancelled_periodically(index);
    sorted[starts[get_key(index) + 1]++] = segments[index];
  }
  segments = std::move(sorted);
  starts.pop_back();
  return starts;
}

/// Sorts `segments` by decreasing size, and keeps the order of equal sizes.
inline void sort_longest_first(Buffer<Segment>& segments) {
  std::uint32_t max_size = 0;
  for (const Segment& segment : segments) max_size = std::max(max_size, segment.size);
  if (max_size / 16 > segments.size()) {
    std::ranges::stable_sort(segments, std::greater(), &Segment::size);
    return;
  }
  sort_by_key(segments, std::size_t{max_size} + 1,
              [&](std::size_t index) { return max_size - segments[index].size; });
}

}  // namespace tokenmill
