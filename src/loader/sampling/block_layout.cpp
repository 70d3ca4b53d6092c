#include "loader/sampling/block_layout.h"

#include <algorithm>

#include "loader/packing/segment.h"
#include "loader/sampling/permutation.h"

namespace tokenmill {
namespace {

constexpr std::uint64_t kKibi = 1024;
// A source below this token count is one window, and so is shuffled completely.
constexpr std::uint64_t kMinLaneSourceTokens = kKibi * kKibi;

struct WindowSize {
  std::uint64_t token_count;
  // A source has fewer lanes if a lane would otherwise have fewer tokens than this.
  std::uint64_t min_lane_token_count;
  std::uint32_t block_count;
};

WindowSize choose_window_size(const BlockGeometry::Inputs& inputs) {
  const std::uint64_t length = inputs.length;
  const std::uint64_t max_token_count = 16 * kKibi * kKibi;
  if (inputs.packing == Packing::kBestFit) {
    // Each window has one underfilled sample, so a window holds hundreds of samples.
    const std::uint64_t token_count = std::clamp(256 * length, 512 * kKibi, max_token_count);
    return {token_count, token_count / 2, 16};
  }
  if (inputs.packing == Packing::kBucket) {
    // One lane, since a batch takes its documents from one window. More rows mean less padding.
    const std::uint64_t mean_length = divide_rounding_up(inputs.token_count, inputs.row_count);
    return {std::min(64 * kKibi * mean_length, max_token_count), UINT64_MAX, 64};
  }
  // A block is one request to an object store. Larger blocks need fewer requests and cut fewer
  // documents, but the open windows should be a small part of the source.
  const std::uint64_t block_token_count =
      std::max(std::clamp(inputs.token_count / 512, 16 * kKibi, 256 * kKibi),
               std::min(8 * length, kKibi * kKibi));
  return {4 * block_token_count, std::max(32 * kKibi, 4 * length), 4};
}

}  // namespace

BlockGeometry BlockGeometry::choose(const Inputs& inputs) {
  const WindowSize window = choose_window_size(inputs);
  const std::uint64_t item_count =
      has_token_blocks(inputs.packing) ? inputs.token_count : inputs.row_count;
  if (inputs.token_count < kMinLaneSourceTokens)
    return {.block_size = std::max<std::uint64_t>(item_count, 1)};
  BlockGeometry geometry;
  if (inputs.shuffle) {
    geometry.blocks_per_window = window.block_count;
    geometry.lane_count = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
        std::min(inputs.token_count / window.min_lane_token_count, item_count), 1,
        inputs.max_lane_count));
    while (inputs.max_lane_count % geometry.lane_count != 0) --geometry.lane_count;
  }
  const std::uint64_t round_count =
      divide_rounding_up(inputs.token_count, window.token_count * geometry.lane_count);
  geometry.block_size = divide_rounding_up(
      item_count, round_count * geometry.lane_count * geometry.blocks_per_window);
  return geometry;
}

std::uint32_t choose_lane_count(std::uint32_t world_size) {
  // The most common world sizes divide 24, and so share one order.
  return static_cast<std::uint32_t>(round_up_to_multiple(24, world_size));
}

BlockLayout::BlockLayout(std::uint64_t item_count, const BlockGeometry& geometry, bool shuffle)
    : item_count_(item_count),
      geometry_(geometry),
      shuffle_(shuffle),
      stratum_count_(std::uint64_t{geometry.lane_count} * geometry.blocks_per_window),
      round_count_(std::max<std::uint64_t>(
          divide_rounding_up(divide_rounding_up(item_count, stratum_count_), geometry.block_size),
          1)) {}

std::vector<IndexRange> BlockLayout::list_blocks(std::uint64_t key, std::uint32_t lane,
                                                 std::uint64_t round) const {
  const auto get_stratum_start = [&](std::uint64_t stratum) {
    return static_cast<std::uint64_t>(__uint128_t{item_count_} * stratum / stratum_count_);
  };
  const std::uint64_t round_key = mix_seed(mix_seed(key, 0), round);
  const std::uint64_t last_round = round_count_ - 1;
  std::vector<IndexRange> blocks;
  for (std::uint64_t group = 0; group < geometry_.blocks_per_window; ++group) {
    // Each group of `lane_count` consecutive strata gives one block to each lane.
    const std::uint64_t stratum =
        (group * geometry_.lane_count) +
        permute_index(lane, geometry_.lane_count, mix_seed(round_key, group));
    const std::uint64_t block_index =
        shuffle_ && round < last_round
            ? permute_index(round, last_round, mix_seed(key, 1 + stratum))
            : round;
    const std::uint64_t begin = get_stratum_start(stratum) + (block_index * geometry_.block_size);
    const std::uint64_t end =
        round < last_round ? begin + geometry_.block_size : get_stratum_start(stratum + 1);
    if (begin < end) blocks.push_back({begin, end});
  }
  return blocks;
}

}  // namespace tokenmill
