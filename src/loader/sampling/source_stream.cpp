#include "loader/sampling/source_stream.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "loader/option_checks.h"

namespace tokenmill {
namespace {

// Returns the first value in [`begin`, `end`) for which the monotonic `predicate` is true, or
// `end`.
std::uint64_t find_first(std::uint64_t begin, std::uint64_t end, const auto& predicate) {
  if (begin == end || !predicate(end - 1)) return end;
  while (begin < end) {
    if (const std::uint64_t middle = std::midpoint(begin, end); predicate(middle)) {
      end = middle;
    } else {
      begin = middle + 1;
    }
  }
  return begin;
}

WindowCounts count_whole_pass(const Pass& pass) {
  WindowCounts counts;
  for (const Lane& lane : pass.lanes) counts += lane.count_prefix(lane.size());
  return counts;
}

}  // namespace

Pass::Pass(const SourcePacker& packer, const Cursor& cursor) : index(cursor.pass) {
  const std::uint32_t lane_count = packer.geometry.lane_count;
  require_option(cursor.lanes.empty() || cursor.lanes.size() == lane_count,
                 "the state's cursor for the source {} has {} lanes, and the source has {}",
                 quote(packer.source.name), cursor.lanes.size(), lane_count);
  std::uint64_t unit_count = 0;
  lanes.reserve(lane_count);
  for (std::uint32_t lane = 0; lane < lane_count; ++lane)
    unit_count += lanes
                      .emplace_back(packer, index, lane,
                                    cursor.lanes.empty() ? LaneCursor() : cursor.lanes[lane])
                      .size();
  sample_count = divide_rounding_up(unit_count, packer.get_sample_unit_count());
}

SourceStream::SourceStream(const SourcePacker& packer, Cursor start,
                           std::shared_ptr<const Schedule> schedule, std::uint32_t source_index)
    : packer_(&packer),
      start_(std::move(start)),
      schedule_(std::move(schedule)),
      source_index_(source_index),
      first_pass_(std::make_shared<Pass>(packer, start_)) {}

std::uint64_t SourceStream::count_draws(std::uint64_t time) const {
  return has_one_lane() ? time : schedule_->count_draws(source_index_, time);
}

std::uint64_t SourceStream::count_lane_draws(std::uint32_t lane, std::uint64_t time) const {
  return has_one_lane()
             ? time
             : schedule_->count_draws(source_index_, time, lane, packer_->geometry.lane_count);
}

std::shared_ptr<const Pass> SourceStream::open_pass(std::uint64_t later_pass_index) const {
  return std::make_shared<Pass>(*packer_, Cursor{start_.pass + 1 + later_pass_index});
}

PassSpan SourceStream::find_span(std::uint64_t time) const {
  PassSpan span{first_pass_};
  if (const std::uint64_t draw = count_draws(time); draw >= first_pass_->sample_count) {
    const std::uint64_t later_draw = draw - first_pass_->sample_count;
    span.pass = open_pass(later_draw / packer_->get_sample_count());
    span.first_draw = draw - (later_draw % packer_->get_sample_count());
  }
  find_times(time, span);
  span.first_drain_draw = count_draws(span.drain_time);
  span.drain_offsets = count_consumed_units(span, span.drain_time);
  for (const auto& [lane, offset] : std::views::zip(span.pass->lanes, span.drain_offsets))
    span.drain_starts.push_back(span.drain_starts.back() + lane.size() - offset);
  return span;
}

void SourceStream::find_times(std::uint64_t time, PassSpan& span) const {
  const std::vector<Lane>& lanes = span.pass->lanes;
  const auto count_full_samples = [&](std::uint32_t lane) {
    return lanes[lane].size() / packer_->get_sample_unit_count();
  };
  const std::uint64_t end_draw = span.first_draw + span.pass->sample_count;
  if (has_one_lane()) {
    span.first_lane_draws = {span.first_draw};
    span.begin_time = span.first_draw;
    span.drain_time = span.first_draw + count_full_samples(0);
    span.end_time = end_draw;
    return;
  }
  const auto reaches = [&](std::uint64_t draw) {
    return [this, draw](std::uint64_t candidate) { return count_draws(candidate) >= draw; };
  };
  const auto lane_indices = std::views::iota(0U, packer_->geometry.lane_count);
  span.begin_time = span.first_draw == 0 ? 0 : find_first(0, time, reaches(span.first_draw));
  for (const std::uint32_t lane : lane_indices)
    span.first_lane_draws.push_back(count_lane_draws(lane, span.begin_time));
  span.end_time = find_first(time + 1, std::max(time + 1, schedule_->size()), reaches(end_draw));
  // At the last time before `end_time`, no lane may be empty yet. The pass then does not drain.
  span.drain_time = find_first(span.begin_time, span.end_time, [&](std::uint64_t candidate) {
    return std::ranges::any_of(lane_indices, [&](std::uint32_t lane) {
      return count_lane_draws(lane, candidate) - span.first_lane_draws[lane] >=
             count_full_samples(lane);
    });
  });
}

std::vector<std::uint64_t> SourceStream::count_consumed_units(const PassSpan& span,
                                                              std::uint64_t time) const {
  const std::uint64_t sample_unit_count = packer_->get_sample_unit_count();
  std::vector<std::uint64_t> unit_counts;
  if (time <= span.drain_time) {
    for (std::uint32_t lane = 0; lane < span.first_lane_draws.size(); ++lane)
      unit_counts.push_back((count_lane_draws(lane, time) - span.first_lane_draws[lane]) *
                            sample_unit_count);
    return unit_counts;
  }
  const std::uint64_t drained_count =
      (count_draws(time) - span.first_drain_draw) * sample_unit_count;
  const auto& starts = span.drain_starts;
  for (std::size_t lane = 0; lane < span.drain_offsets.size(); ++lane)
    unit_counts.push_back(span.drain_offsets[lane] +
                          std::clamp(drained_count, starts[lane], starts[lane + 1]) - starts[lane]);
  return unit_counts;
}

Cursor SourceStream::get_cursor(std::uint64_t time) const {
  const std::uint64_t draw_count = count_draws(time);
  if (draw_count == 0) return start_;
  const PassSpan span = find_span(time);
  Cursor cursor{span.pass->index};
  if (draw_count == span.first_draw) return cursor;
  for (const auto& [lane, unit_count] :
       std::views::zip(span.pass->lanes, count_consumed_units(span, time)))
    cursor.lanes.push_back(lane.get_cursor_after(unit_count));
  return cursor;
}

WindowCounts SourceStream::count_consumed(std::uint64_t time) const {
  const PassSpan span = find_span(time);
  WindowCounts counts;
  if (span.pass != first_pass_) {
    const std::uint64_t pass_count = span.pass->index - start_.pass - 1;
    const WindowCounts& pass = packer_->get_pass_counts();
    counts = count_whole_pass(*first_pass_);
    counts += {pass_count * pass.unit_count, pass_count * pass.token_count,
               pass_count * pass.batch_count};
  }
  for (const auto& [lane, unit_count] :
       std::views::zip(span.pass->lanes, count_consumed_units(span, time)))
    counts += lane.count_prefix(unit_count);
  return counts;
}

double SourceStream::get_start_fraction() const {
  return 1 - (static_cast<double>(first_pass_->sample_count) /
              static_cast<double>(packer_->get_sample_count()));
}

std::uint64_t SourceStream::count_draws_in_batches(std::uint64_t batch_count) const {
  if (batch_count == 0) return 0;
  const Lane& first_lane = first_pass_->lanes[0];
  if (batch_count <= first_lane.count_batches()) return first_lane.find_batch_end(batch_count - 1);
  const std::uint64_t later_batch = batch_count - 1 - first_lane.count_batches();
  const std::uint64_t pass_batch_count = packer_->get_pass_counts().batch_count;
  const std::uint64_t pass_count = later_batch / pass_batch_count;
  return first_lane.size() + (pass_count * packer_->get_sample_count()) +
         open_pass(pass_count)->lanes[0].find_batch_end(later_batch % pass_batch_count);
}

}  // namespace tokenmill
