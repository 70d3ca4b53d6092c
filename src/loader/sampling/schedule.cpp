#include "loader/sampling/schedule.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "tokenmill/base/random.h"

namespace tokenmill {

// A node of a binary tree over the sources, for one lane. It divides its draws between its two
// halves as Bresenham's line algorithm does, so each half is always within one draw of its share.
struct Schedule::Node {
  [[nodiscard]] bool is_leaf() const { return end - begin == 1; }
  [[nodiscard]] std::uint32_t get_middle() const { return std::midpoint(begin, end); }

  // How many of the node's first `index` draws go to the first half, and whether the next one does.
  struct Division {
    std::uint64_t first_half_count;
    bool is_next_in_first_half;
  };
  [[nodiscard]] Division divide() const {
    const std::uint64_t start = schedule.get_quota_before(begin, lane_offset);
    const std::uint64_t total = schedule.get_quota_before(end, lane_offset) - start;
    const std::uint64_t quota = schedule.get_quota_before(get_middle(), lane_offset) - start;
    if (!schedule.options_.interleaves || quota == total)
      return {std::min(index, quota), index < quota};
    // The lanes' phases advance by an irrational fraction of 2^64, a different one at each depth,
    // so that neighbouring lanes do not all draw from one source at a time.
    constexpr std::array<std::uint64_t, 4> kPhaseSteps{0x9E3779B97F4A7C15, 0x6A09E667F3BCC909,
                                                       0xBB67AE8584CAA73B, 0xA54FF53A5F1D36F1};
    const std::uint64_t phase =
        mix_seed(key, get_middle()) + (lane_offset * kPhaseSteps[depth % kPhaseSteps.size()]);
    const __uint128_t progress = (__uint128_t{index} * quota) + (__uint128_t{phase} * total >> 64);
    const auto count = static_cast<std::uint64_t>(progress / total);
    return {count, static_cast<std::uint64_t>(progress) - (count * total) + quota >= total};
  }

  void descend(const Division& division, bool to_first_half) {
    index = to_first_half ? division.first_half_count : index - division.first_half_count;
    (to_first_half ? end : begin) = get_middle();
    ++depth;
  }

  const Schedule& schedule;
  std::uint64_t key;
  std::uint32_t lane_offset;
  // A count of this node's draws in the lane.
  std::uint64_t index;
  // The node's range of sources.
  std::uint32_t begin = 0;
  std::uint32_t end = static_cast<std::uint32_t>(schedule.draws_before_.size() - 1);
  std::size_t depth = 0;
};

Schedule::Schedule(std::span<const std::uint64_t> draw_counts, const Options& options)
    : options_(options),
      first_lane_(static_cast<std::uint32_t>(options.first_position % options.lane_count)) {
  for (const std::uint64_t draw_count : draw_counts) {
    size_ += draw_count;
    draws_before_.push_back(
        {size_ / options.lane_count, static_cast<std::uint32_t>(size_ % options.lane_count)});
  }
}

std::uint64_t Schedule::get_key(std::uint64_t period) const {
  return mix_seed(options_.seed, options_.epoch + period);
}

Schedule::Draw Schedule::get_draw(std::uint64_t position) const {
  const std::uint32_t lane_count = options_.lane_count;
  const auto lane_offset = static_cast<std::uint32_t>(position % lane_count);
  Node node{*this, get_key(0), lane_offset, position / lane_count};
  while (!node.is_leaf()) {
    const Node::Division division = node.divide();
    node.descend(division, division.is_next_in_first_half);
  }
  const std::uint32_t lane = first_lane_ + lane_offset;
  return {node.begin, lane < lane_count ? lane : lane - lane_count, node.index};
}

std::uint64_t Schedule::count_draws(std::uint32_t source_index, std::uint64_t position,
                                    std::uint32_t lane, std::uint32_t lane_stride) const {
  if (size_ == 0) return 0;
  const std::uint32_t lane_count = options_.lane_count;
  const std::uint64_t period = position / size_;
  const std::uint64_t key = get_key(period);
  const std::uint64_t position_in_period = position % size_;
  std::uint64_t draw_count = 0;
  for (std::uint32_t lane_offset = (lane + lane_count - first_lane_) % lane_stride;
       lane_offset < lane_count; lane_offset += lane_stride) {
    Node node{*this, key, lane_offset,
              (position_in_period + lane_count - 1 - lane_offset) / lane_count};
    while (!node.is_leaf()) node.descend(node.divide(), source_index < node.get_middle());
    draw_count += node.index + (period * (get_quota_before(source_index + 1, lane_offset) -
                                          get_quota_before(source_index, lane_offset)));
  }
  return draw_count;
}

}  // namespace tokenmill
