#pragma once

#include <cstdint>
#include <vector>

#include "tokenmill/loader/options.h"

namespace tokenmill {

/// How a source is divided for shuffling. It is chosen once, and then stored in the loader's state.
struct BlockGeometry {
  /// What `choose` considers.
  struct Inputs {
    Packing packing;
    bool shuffle;
    std::uint64_t row_count;
    std::uint64_t token_count;
    /// The greatest sample length, or 0 if there is no limit.
    std::uint32_t length;
    /// The result's `lane_count` divides this.
    std::uint32_t max_lane_count;
  };

  static BlockGeometry choose(const Inputs& inputs);
  bool operator==(const BlockGeometry&) const = default;

  std::uint32_t lane_count = 1;
  std::uint32_t blocks_per_window = 1;
  /// In tokens if `has_token_blocks`, and otherwise in rows.
  std::uint64_t block_size = 1;
};

constexpr bool has_token_blocks(Packing packing) {
  return packing == Packing::kConcat || packing == Packing::kBestFit;
}

/// Returns the lane count of a run that starts on `world_size` ranks: a multiple of `world_size`.
std::uint32_t choose_lane_count(std::uint32_t world_size);

/// A permutation of a source's blocks into windows, computed in constant memory.
///
/// The source is divided into `lane_count * blocks_per_window` equal **strata**, and each stratum
/// into one block for each **round**. A round deals one block of every stratum to the lanes, so it
/// samples the whole source evenly. A lane's blocks in one round are a window. Every block has
/// `block_size` items, except in the last round.
class BlockLayout {
 public:
  BlockLayout(std::uint64_t item_count, const BlockGeometry& geometry, bool shuffle);

  [[nodiscard]] std::uint64_t get_round_count() const { return round_count_; }
  /// Returns the item ranges of a window's blocks, none of them empty. `key` selects the
  /// permutation.
  [[nodiscard]] std::vector<IndexRange> list_blocks(std::uint64_t key, std::uint32_t lane,
                                                    std::uint64_t round) const;

 private:
  std::uint64_t item_count_;
  BlockGeometry geometry_;
  bool shuffle_;
  std::uint64_t stratum_count_;
  std::uint64_t round_count_;
};

}  // namespace tokenmill
