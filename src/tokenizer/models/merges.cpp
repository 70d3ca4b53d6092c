#include "tokenizer/models/merges.h"

namespace tokenmill {

Merges::Merges(Buffer<Pair> pairs, Buffer<TokenId> results)
    : pairs_(make_shared_span(std::move(pairs))),
      results_(make_shared_span(std::move(results))),
      // 3.5 rules per bucket of 8 slots, on average.
      bucket_count_((pairs_.size() * 2 / 7) + 1) {
  // Probing never wraps around: the table has extra capacity for every rule to overflow, in pages
  // that normally stay untouched.
  const auto memory = allocate_table((((bucket_count_ + 2) * kSlotsPerBucket) + pairs_.size()) *
                                     sizeof(std::uint64_t));
  auto* const slots = static_cast<std::uint64_t*>(memory.get());
  const simd::BucketTable table{slots, bucket_count_};
  std::size_t last_slot = bucket_count_ * kSlotsPerBucket;
  constexpr std::size_t kPrefetchDistance = 16;
  for (std::size_t rank = 0; rank < pairs_.size(); ++rank) {
    if (rank + kPrefetchDistance < pairs_.size())
      __builtin_prefetch(table.get_home_bucket(make_key(pairs_[rank + kPrefetchDistance])));
    const Key pair_key = make_key(pairs_[rank]);
    std::size_t slot = table.get_home_bucket(pair_key) - slots;
    // Stop at an empty slot, or at one that has the same key: it differs only in the rank bits.
    while (slots[slot] != 0 && (slots[slot] ^ pair_key) > kNoRank) ++slot;
    has_duplicates_ |= slots[slot] != 0;
    slots[slot] = pair_key | rank;
    last_slot = std::max(last_slot, slot);
  }
  slots_ = {{slots, ((last_slot / kSlotsPerBucket) + 2) * kSlotsPerBucket}, memory};
}

}  // namespace tokenmill
