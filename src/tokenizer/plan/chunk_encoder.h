#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/plan/chunker.h"
#include "tokenizer/plan/piece_cache.h"
#include "tokenizer/plan/piece_encoder.h"
#include "tokenizer/plan/plan.h"
#include "tokenizer/plan/token_table.h"

namespace tokenmill {

/// The hot path. Each stage processes a whole chunk before the next starts: scan it, look up every
/// piece in the table, look up the misses in the cache, run the model on the rest, and concatenate
/// the ids. Not thread-safe.
class ChunkEncoder {
 public:
  explicit ChunkEncoder(const Plan& plan)
      : plan_(plan),
        table_(plan.known_pieces.table),
        cache_(plan.known_pieces.cache),
        piece_encoder_(plan) {}

  /// Appends the ids of `chunk` to `out`. `chunk` has the format that `Scanner::scan` takes, and
  /// `separator_ids` has one entry for each separator in it.
  void encode(std::string_view chunk, std::span<const TokenId> separator_ids, IdBatch& out);

  /// Returns the pieces of the last chunk, which must have held a single text.
  [[nodiscard]] const Pieces& get_pieces() const { return pieces_; }
  /// Calls `visit(range, id_count)` for each of `get_pieces()` except the final separator.
  template <class Visit>
  void for_each_piece(const Visit& visit) const {
    for (std::size_t piece_index = 0, miss_index = 0; piece_index + 1 < pieces_.size();
         ++piece_index) {
      const std::size_t id_count =
          missed_pieces_[miss_index] == piece_index ? misses_[miss_index++].id_count : 1;
      visit(IndexRange{pieces_.get_begins()[piece_index], pieces_.get_ends()[piece_index]},
            id_count);
    }
  }

 private:
  // The ids of a piece that has no single id in the table, or null for a separator. Up to
  // `kCopyBlockSize` ids past the end of `ids` are readable.
  struct Miss {
    const TokenId* ids;
    std::size_t id_count;
  };
  // A miss that the cache does not hold either, as indices into `misses_` and `unseen_`.
  struct PendingMiss {
    std::uint32_t miss_index;
    std::uint32_t unseen_index;
  };
  static constexpr std::size_t kCopyBlockSize = 8;

  // Fills the misses for which the table has a link into the cache, and queues the other misses.
  void resolve_links();
  void look_up_in_cache(std::string_view chunk);
  void enqueue_for_model(std::size_t miss_index, std::string_view piece, std::uint64_t hash);
  void run_model();
  void write_ids(std::span<const TokenId> separator_ids, IdBatch& out);
  void update_caches();
  [[nodiscard]] bool may_border_safe_split(std::string_view piece) const;

  const Plan& plan_;
  bool is_deterministic_ = plan_.model.is_deterministic();
  TokenTable table_;
  PieceCache cache_;
  PieceEncoder piece_encoder_;

  Pieces pieces_;
  Buffer<TokenId> table_ids_;

  // For each element of `misses_`, its index in `pieces_`.
  Buffer<std::uint32_t> missed_pieces_;
  Buffer<Miss> misses_;
  std::size_t missed_id_count_ = 0;

  // The indices of the misses for which the table has no link.
  Buffer<std::uint32_t> cache_queries_;
  Buffer<PendingMiss> pending_misses_;
  // The pieces that neither the table nor the cache holds, which the model encodes.
  Buffer<UnseenPiece> unseen_;
  // Indexed by hash bits: the index in `unseen_` of the latest piece with those bits. A new word
  // tends to repeat within one chunk.
  std::array<std::uint32_t, 1024> recent_unseen_{};
  IdBatch unseen_ids_;
  // Indexed like `unseen_`: a copy of `UnseenPiece::whole_token_id` for a `Miss` to point to.
  Buffer<TokenId> whole_piece_ids_;
};

}  // namespace tokenmill
