#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "base/plan_archive.h"
#include "simd/tables.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/tokenizer/ids.h"

namespace tokenmill {

/// BPE's merge rules. Among adjacent pairs that have a rule, the pair with the lowest rank merges
/// first, and the leftmost wins a tie.
class Merges {
 public:
  static constexpr int kIdBits = 21;
  static constexpr int kRankBits = simd::BucketTable::kValueBits;
  /// `make_key` adds 1 to the left id, and the sum must fit in `kIdBits` bits.
  static constexpr TokenId kMaxId = (1U << kIdBits) - 2;
  /// The rank of a pair that has no rule.
  static constexpr std::uint32_t kNoRank = simd::BucketTable::kAbsent;

  struct Pair {
    TokenId left;
    TokenId right;
  };

  Merges() = default;
  /// Rule `i` merges `pairs[i]` into the token id `results[i]`, and has rank `i`. If a pair has
  /// several rules, the last one applies.
  Merges(Buffer<Pair> pairs, Buffer<TokenId> results);
  void transfer(PlanArchive& archive) {
    archive(pairs_, results_, bucket_count_, slots_, has_duplicates_);
  }

  [[nodiscard]] std::span<const Pair> get_pairs() const { return pairs_; }
  /// Returns false if a later rule for the same pair overrides the rule at `rule_index`.
  [[nodiscard]] bool is_rule_active(std::uint32_t rule_index) const {
    return !has_duplicates_ || find_rank(pairs_[rule_index]) == rule_index;
  }
  [[nodiscard]] TokenId get_result(std::uint32_t rank) const { return results_[rank]; }
  void prefetch_result(std::uint32_t rank) const { __builtin_prefetch(results_.data() + rank); }

  using Key = std::uint64_t;
  static Key make_key(Pair pair) {
    // 0 denotes an empty slot, so the left id is incremented to make every key nonzero.
    return (((Key{pair.left} + 1) << kIdBits) | pair.right) << kRankBits;
  }
  /// Writes the rank of each of `keys` to `ranks`. Batching the lookups overlaps their cache
  /// misses.
  void find_ranks(std::span<const Key> keys, std::uint32_t* ranks) const {
    simd::look_up_buckets({slots_.data(), bucket_count_}, keys, ranks);
  }
  [[nodiscard]] std::uint32_t find_rank(Pair pair) const {
    std::uint32_t pair_rank = 0;
    find_ranks(std::array{make_key(pair)}, &pair_rank);
    return pair_rank;
  }

 private:
  static constexpr std::size_t kSlotsPerBucket = simd::BucketTable::kSlotsPerBucket;

  SharedSpan<Pair> pairs_;
  SharedSpan<TokenId> results_;
  std::size_t bucket_count_ = 0;
  SharedSpan<std::uint64_t> slots_;
  bool has_duplicates_ = false;
};

}  // namespace tokenmill
