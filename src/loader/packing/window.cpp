#include "loader/packing/window.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "loader/packing/best_fit.h"

namespace tokenmill {
namespace {

bool is_continuation(const Segment& previous, const Segment& next) {
  return previous.row_index == next.row_index && previous.begin + previous.size == next.begin;
}

Buffer<Segment> sort_by_position(std::span<const Segment> segments) {
  Buffer<Segment> sorted;
  sorted.append(segments);
  std::ranges::sort(sorted, {}, [](const Segment& segment) {
    return std::pair(segment.row_index, segment.begin);
  });
  return sorted;
}

}  // namespace

RemovedCounts apply_overlong_policy(Buffer<Segment>& documents, std::uint32_t length,
                                    OverlongPolicy policy) {
  const auto fits = [&](const Segment& document) {
    return document.size > 0 && document.size <= length;
  };
  RemovedCounts removed;
  if (std::ranges::all_of(documents, fits)) return removed;
  Buffer<Segment> kept;
  for (const Segment& document : documents) {
    std::uint32_t kept_size = document.size;
    if (document.size > length && policy != OverlongPolicy::kSplit)
      kept_size = policy == OverlongPolicy::kTruncate ? length : 0;
    removed.token_count += document.size - kept_size;
    removed.row_count += kept_size == 0 ? 1 : 0;
    for (std::uint32_t offset = 0; offset < kept_size; offset += length)
      kept.push_back(document.get_part(offset, std::min(kept_size - offset, length)));
  }
  documents = std::move(kept);
  return removed;
}

Window::Window(Buffer<Segment> documents, Packing packing, const PackingLimits& limits,
               Random* random)
    : packing_(packing), segments_(std::move(documents)) {
  if (packing == Packing::kBestFit) {
    for (Segment& segment : segments_) segment.size += limits.document_reserve;
    starts_ = pack_best_fit(segments_, limits.length + limits.document_reserve, random);
    for (Segment& segment : segments_) segment.size -= limits.document_reserve;
    return;
  }
  if (random != nullptr) random->shuffle(segments_);
  if (packing == Packing::kBucket) group_into_batches(limits, random);
  if (packing != Packing::kConcat) return;
  starts_.resize(segments_.size() + 1);
  for (std::size_t index = 0; index < segments_.size(); ++index)
    starts_[index + 1] = starts_[index] + segments_[index].size;
}

void Window::group_into_batches(const PackingLimits& limits, Random* random) {
  sort_longest_first(segments_);
  // Batches are filled from the shortest documents up, which are at the end.
  std::vector<std::span<const Segment>> batches;
  const std::uint64_t multiple = limits.width_multiple;
  for (std::size_t end = segments_.size(); end > 0;) {
    const auto fits = [&](std::size_t count) {
      return count * round_up_to_multiple(segments_[end - count].size, multiple) <=
             limits.max_tokens;
    };
    const auto larger_counts = std::views::iota(std::size_t{2}, end + 1);
    const std::size_t count =
        1 + (std::ranges::partition_point(larger_counts, fits) - larger_counts.begin());
    end -= count;
    batches.emplace_back(&segments_[end], count);
  }
  if (random != nullptr) random->shuffle(batches);
  Buffer<Segment> grouped;
  grouped.prepare_append(segments_.size());
  for (const std::span batch : batches) {
    grouped.append(batch);
    batch_ends_.push_back(grouped.size());
  }
  segments_ = std::move(grouped);
}

std::uint64_t Window::get_unit_count() const {
  if (packing_ == Packing::kConcat) return starts_.back();
  return packing_ == Packing::kBestFit ? starts_.size() - 1 : segments_.size();
}

void Window::append_segments(IndexRange units, bool may_extend, std::vector<Segment>& out) const {
  if (packing_ != Packing::kConcat) {
    for (std::size_t index = get_first_segment(units.begin); index < get_first_segment(units.end);
         ++index)
      out.push_back(segments_[index]);
    return;
  }
  for (std::size_t index = std::ranges::upper_bound(starts_, units.begin) - starts_.begin() - 1;
       !units.empty(); ++index) {
    const Segment& document = segments_[index];
    const auto skipped_size = static_cast<std::uint32_t>(units.begin - starts_[index]);
    const Segment segment =
        document.get_part(skipped_size, static_cast<std::uint32_t>(std::min<std::size_t>(
                                            document.size - skipped_size, units.size())));
    if (segment.size == 0) continue;
    units.begin += segment.size;
    if (std::exchange(may_extend, false) && is_continuation(out.back(), segment)) {
      out.back().size += segment.size;
    } else {
      out.push_back(segment);
    }
  }
}

std::uint64_t Window::count_tokens(std::uint64_t unit_count) const {
  if (packing_ == Packing::kConcat) return unit_count;
  std::uint64_t token_count = 0;
  for (const Segment& segment : std::span(segments_).first(get_first_segment(unit_count)))
    token_count += segment.size;
  return token_count;
}

void Window::remove_consumed(std::uint64_t unit_count, OverlongPolicy policy,
                             Buffer<Segment>& documents) const {
  const std::span all_segments(segments_);
  const std::size_t consumed_count = get_first_segment(unit_count);
  Buffer<Segment> remaining;
  if (policy == OverlongPolicy::kSplit) {
    // Adjacent fragments are joined, so that a greater length can hold them in one sample.
    for (const Segment& segment : sort_by_position(all_segments.subspan(consumed_count))) {
      if (!remaining.empty() && is_continuation(remaining.end()[-1], segment)) {
        remaining.end()[-1].size += segment.size;
      } else {
        remaining.push_back(segment);
      }
    }
  } else {
    const Buffer<Segment> consumed = sort_by_position(all_segments.first(consumed_count));
    for (const Segment& document : documents) {
      if (!std::ranges::binary_search(consumed, document.row_index, {}, &Segment::row_index))
        remaining.push_back(document);
    }
  }
  documents = std::move(remaining);
}

}  // namespace tokenmill
