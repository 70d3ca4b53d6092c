#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/shared_span.h"
#include "simd/tables.h"
#include "tokenizer/plan/piece_key.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/tokenizer/ids.h"

namespace tokenmill {

/// Maps pieces to their ids in bounded memory. Entries are appended to a log and found through a
/// hash index; when the log is full, both are reset. A lookup is three calls (`prefetch`,
/// `find_candidate`, `Entry::matches`), so that a caller can pipeline many pieces and overlap their
/// CPU cache misses. Pieces must be followed by readable padding.
class PieceCache {
 public:
  static constexpr std::size_t kMaxPieceSize = 255;

  /// Layout: a header word, `(id count << 8) | piece size`, then the ids, then the piece's bytes.
  class Entry {
   public:
    Entry() = default;
    explicit Entry(const std::uint32_t* words) : words_(words) {}
    [[nodiscard]] std::span<const TokenId> get_ids() const { return {words_ + 1, *words_ >> 8}; }

    [[nodiscard]] bool matches(const PieceKey& key, const char* piece) const {
      const std::size_t size = *words_ & 0xFF;
      const char* bytes = reinterpret_cast<const char*>(words_ + 1 + (*words_ >> 8));
      return PieceKey({bytes, size}) == key &&
             (size <= PieceKey::kMaxExactSize || std::memcmp(bytes, piece, size) == 0);
    }

   private:
    const std::uint32_t* words_;
  };

  using Bucket = std::array<std::uint32_t, 4>;
  struct Contents {
    SharedSpan<Bucket> index;
    SharedSpan<std::uint32_t> log;
  };

  /// `initial` is empty, or the contents of another cache with one id in each entry. `initial.log`
  /// is shared, not copied, and the offsets of this cache's own entries start at its size.
  explicit PieceCache(Contents initial);
  [[nodiscard]] Contents take_contents() &&;

  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&get_bucket(hash)); }

  /// Returns the only entry that can match a piece with `hash`. The entry is valid until the next
  /// `insert`.
  [[nodiscard]] Entry find_candidate(std::uint64_t hash) const {
    // A slot is `tag | offset`. XOR with the tag leaves just the offset if the tags are equal, and
    // a value above `kEmptyEntry` otherwise. So the minimum is the match, or else the empty entry.
    std::uint32_t offset = kEmptyEntry;
    for (const std::uint32_t slot : get_bucket(hash))
      offset = std::min(offset, slot ^ compute_tag(hash));
    const std::uint32_t* entry = logs_[offset < initial_.log.size() ? 0 : 1] + offset;
    __builtin_prefetch(entry);
    __builtin_prefetch(entry + 10);  // Covers most entries that extend into the next cache line.
    return Entry(entry);
  }

  /// Returns true if `reset` must be called before the next `insert`.
  [[nodiscard]] bool is_full() const {
    return log_size_ + 1 + kMaxIdCount + kMaxPieceSize > kEmptyEntry;
  }
  void reset();
  /// Returns the new entry, or nothing if `piece` or `ids` is too long to store.
  std::optional<Entry> insert(std::uint64_t hash, std::string_view piece,
                              std::span<const TokenId> ids);

  /// Returns the `TokenTable` value for an entry's `ids`: the id if there is only one, or else a
  /// link, `kMissFlag | (id count << kOffsetBits) | log offset`. A link is valid until `reset`.
  [[nodiscard]] std::uint32_t to_table_value(std::span<const TokenId> ids) const {
    // `offset` is invalid for an entry of the shared log, but such an entry has one id and no link.
    const std::uintptr_t offset =
        (std::bit_cast<std::uintptr_t>(ids.data()) - std::bit_cast<std::uintptr_t>(log_)) /
        sizeof(*log_);
    const std::uint32_t link = simd::ShortKeyRow::kMissFlag | (ids.size() << kOffsetBits) | offset;
    const std::uint32_t single_id_mask = -static_cast<std::uint32_t>(ids.size() == 1);
    return (*ids.data() & single_id_mask) | (link & ~single_id_mask);
  }
  [[nodiscard]] std::span<const TokenId> resolve_link(std::uint32_t link) const {
    return {log_ + (link & kEmptyEntry), (link << 1) >> (kOffsetBits + 1)};
  }

 private:
  static constexpr int kOffsetBits = 22;
  // A link stores the id count above the offset. A count of all ones is reserved for
  // `ShortKeyRow::kAbsent`.
  static constexpr std::size_t kMaxIdCount = (simd::ShortKeyRow::kMissFlag >> kOffsetBits) - 2;
  static constexpr int kBucketBits = 17;
  // The highest offset, which is never written and so matches no piece. Also the mask of an offset.
  static constexpr std::uint32_t kEmptyEntry = (1U << kOffsetBits) - 1;
  static constexpr std::size_t kBucketCount = std::size_t{1} << kBucketBits;
  static constexpr std::size_t kPaddingWords = 16;

  [[nodiscard]] Bucket& get_bucket(std::uint64_t hash) const {
    return index_[hash >> (64 - kBucketBits)];
  }
  // Returns the 10 hash bits below the bucket index, shifted above the offset. The lowest bit is
  // set, because 0 denotes an empty slot.
  static std::uint32_t compute_tag(std::uint64_t hash) {
    return static_cast<std::uint32_t>((hash >> (64 - kBucketBits - 10)) | 1) << kOffsetBits;
  }

  Contents initial_;
  std::shared_ptr<void> memory_;
  Bucket* index_;
  std::uint32_t* log_;
  // The shared log and the local log, indexed to avoid a branch.
  std::array<const std::uint32_t*, 2> logs_;
  std::uint32_t log_size_;
};

}  // namespace tokenmill
