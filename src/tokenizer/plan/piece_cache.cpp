#include "tokenizer/plan/piece_cache.h"

#include <algorithm>

namespace tokenmill {

PieceCache::PieceCache(Contents initial)
    : initial_(std::move(initial)),
      memory_(allocate_table((kBucketCount * sizeof(Bucket)) +
                             ((kEmptyEntry + kPaddingWords) * sizeof(*log_)))),
      index_(static_cast<Bucket*>(memory_.get())),
      log_(reinterpret_cast<std::uint32_t*>(index_ + kBucketCount)),
      logs_{initial_.log.data(), log_},
      log_size_(initial_.log.size()) {
  std::ranges::copy(initial_.index, index_);
}

PieceCache::Contents PieceCache::take_contents() && {
  return {{{index_, kBucketCount}, memory_}, {{log_, log_size_ + kPaddingWords}, memory_}};
}

void PieceCache::reset() {
  std::fill(std::ranges::copy(initial_.index, index_).out, index_ + kBucketCount, Bucket{});
  log_size_ = initial_.log.size();
}

std::optional<PieceCache::Entry> PieceCache::insert(std::uint64_t hash, std::string_view piece,
                                                    std::span<const TokenId> ids) {
  if (piece.size() > kMaxPieceSize || ids.size() > kMaxIdCount) return std::nullopt;
  const std::size_t word_count = 1 + ids.size() + ((piece.size() + 3) / 4);
  std::uint32_t* entry = log_ + log_size_;
  *entry = (ids.size() << 8) | piece.size();
  std::memcpy(std::ranges::copy(ids, entry + 1).out, piece.data(), piece.size());

  // Inserts at the front. Evicts a slot with the same tag, which would hide the new one, or else
  // the oldest slot.
  Bucket& bucket = get_bucket(hash);
  std::uint32_t displaced = compute_tag(hash) | log_size_;
  for (std::uint32_t& slot : bucket) {
    std::swap(slot, displaced);
    if ((displaced ^ compute_tag(hash)) <= kEmptyEntry) break;
  }
  log_size_ += word_count;
  return Entry(entry);
}

}  // namespace tokenmill
