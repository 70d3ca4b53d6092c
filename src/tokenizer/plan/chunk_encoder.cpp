#include "tokenizer/plan/chunk_encoder.h"

#include <cstring>
#include <memory>

#include "text/utf8.h"

namespace tokenmill {
namespace {

// Copies whole blocks, and so may access up to one block past the end of both arrays. One block is
// nearly always enough, which makes the branch predictable.
template <std::size_t kBlockSize>
TokenId* copy_ids(const TokenId* ids, std::size_t count, TokenId* out) {
  std::memcpy(out, ids, kBlockSize * sizeof(TokenId));
  for (std::size_t copied_count = kBlockSize; copied_count < count; copied_count += kBlockSize)
      [[unlikely]] {
    std::memcpy(out + copied_count, ids + copied_count, kBlockSize * sizeof(TokenId));
  }
  return out + count;
}

// The block size for copying the ids of consecutive table hits.
constexpr std::size_t kHitRunBlockSize = 16;

}  // namespace

void ChunkEncoder::encode(std::string_view chunk, std::span<const TokenId> separator_ids,
                          IdBatch& out) {
  plan_.steps.scanner.scan(chunk, plan_.safe_splits.empty() ? nullptr : plan_.safe_splits.data(),
                           pieces_);
  table_ids_.resize(pieces_.size() + simd::kPadding);
  missed_pieces_.resize(pieces_.size() + simd::kPadding);
  misses_.resize(table_.look_up(chunk.data(), pieces_, table_ids_.data(), missed_pieces_.data()));
  resolve_links();
  look_up_in_cache(chunk);
  run_model();
  write_ids(separator_ids, out);
  // This runs last, because it may overwrite the cache entries that `misses_` points to.
  if (is_deterministic_) update_caches();
}

void ChunkEncoder::resolve_links() {
  const std::size_t miss_count = misses_.size();
  const std::uint32_t* missed_pieces = missed_pieces_.data();
  const std::uint32_t* values = table_ids_.data();
  Miss* misses = misses_.data();
  cache_queries_.clear();
  std::uint32_t* queries = cache_queries_.prepare_append(miss_count);
  std::size_t id_count = 0;
  for (std::size_t miss_index = 0; miss_index < miss_count; ++miss_index) {
    const std::uint32_t value = values[missed_pieces[miss_index]];
    const auto ids = cache_.resolve_link(value);
    __builtin_prefetch(ids.data());
    misses[miss_index] = {ids.data(), ids.size()};
    static_assert(simd::ShortKeyRow::kAbsent == UINT32_MAX);
    const std::size_t is_absent = (std::size_t{value} + 1) >> 32;
    id_count += ids.size() & (is_absent - 1);
    *queries = miss_index;
    queries += is_absent;
  }
  cache_queries_.commit_append(queries);
  missed_id_count_ = id_count;
}

void ChunkEncoder::look_up_in_cache(std::string_view chunk) {
  struct CacheLookup {
    const char* piece;
    PieceKey key;
    std::uint64_t hash;
    PieceCache::Entry candidate;
  };
  constexpr std::size_t kPipelineDistance = 16;
  std::array<CacheLookup, 4 * kPipelineDistance> ring;
  const std::uint32_t* queries = cache_queries_.data();
  const auto hash_piece = [&, missed_pieces = missed_pieces_.data(), begins = pieces_.get_begins(),
                           ends = pieces_.get_ends()](std::size_t query_index) {
    CacheLookup& lookup = ring[query_index % ring.size()];
    const std::uint32_t piece_index = missed_pieces[queries[query_index]];
    lookup.piece = chunk.data() + begins[piece_index];
    lookup.key = PieceKey({lookup.piece, ends[piece_index] - begins[piece_index]});
    lookup.hash = lookup.key.hash();
    cache_.prefetch(lookup.hash);
  };
  const auto select_candidate = [&](std::size_t query_index) {
    CacheLookup& lookup = ring[query_index % ring.size()];
    lookup.candidate = cache_.find_candidate(lookup.hash);
  };
  std::size_t id_count = 0;
  const auto resolve_candidate = [&, misses = misses_.data()](std::size_t query_index) {
    const auto& [piece, key, hash, candidate] = ring[query_index % ring.size()];
    if (candidate.matches(key, piece)) [[likely]] {
      const auto ids = candidate.get_ids();
      misses[queries[query_index]] = {ids.data(), ids.size()};
      id_count += ids.size();
      table_.insert_if_short(key, cache_.to_table_value(ids));
    } else if (*piece == Scanner::kSeparator) {
      misses[queries[query_index]] = {};
    } else {
      enqueue_for_model(queries[query_index], {piece, key.size}, hash);
    }
  };

  pending_misses_.clear();
  unseen_.clear();
  // A software pipeline: each stage runs `stage_distance` pieces ahead of the next, which hides
  // the latency of its prefetches.
  const std::size_t query_count = cache_queries_.size();
  const std::size_t stage_distance = std::min(kPipelineDistance, query_count);
  for (std::size_t step = 0; step < query_count + (2 * stage_distance); ++step) {
    if (step < query_count) hash_piece(step);
    if (step - stage_distance < query_count) select_candidate(step - stage_distance);
    if (step >= 2 * stage_distance) resolve_candidate(step - (2 * stage_distance));
  }
  missed_id_count_ += id_count;
}

void ChunkEncoder::enqueue_for_model(std::size_t miss_index, std::string_view piece,
                                     std::uint64_t hash) {
  std::uint32_t& unseen_index = recent_unseen_[(hash >> 24) % recent_unseen_.size()];
  if (!is_deterministic_ || unseen_index >= unseen_.size() || unseen_[unseen_index].hash != hash ||
      unseen_[unseen_index].text != piece) {
    unseen_index = unseen_.size();
    unseen_.resize(unseen_index + 1);
    std::construct_at(&unseen_[unseen_index], piece, hash);
  }
  pending_misses_.push_back({static_cast<std::uint32_t>(miss_index), unseen_index});
}

void ChunkEncoder::run_model() {
  if (pending_misses_.empty()) return;
  piece_encoder_.encode(unseen_, unseen_ids_);
  unseen_ids_.ids.prepare_append(kCopyBlockSize);

  whole_piece_ids_.resize(unseen_.size() + kCopyBlockSize);
  for (const auto [miss_index, unseen_index] : pending_misses_) {
    Miss& miss = misses_[miss_index];
    miss.ids = unseen_ids_[unseen_index].data();
    miss.id_count = unseen_ids_[unseen_index].size();
    if (const auto whole_id = unseen_[unseen_index].whole_token_id) {
      const std::uint32_t piece_index = missed_pieces_[miss_index];
      if (!pieces_.is_safe_split(pieces_.get_begins()[piece_index]) &&
          !pieces_.is_safe_split(pieces_.get_ends()[piece_index])) {
        miss.ids = &(whole_piece_ids_[unseen_index] = *whole_id);
        miss.id_count = 1;
      }
    }
    missed_id_count_ += miss.id_count;
  }
}

void ChunkEncoder::write_ids(std::span<const TokenId> separator_ids, IdBatch& out) {
  TokenId* end = out.ids.prepare_append(pieces_.size() + missed_id_count_ + kHitRunBlockSize);
  const TokenId* table_ids = table_ids_.data();
  const std::uint32_t* missed_pieces = missed_pieces_.data();
  const TokenId* separator_id = separator_ids.data();
  std::size_t next_piece_index = 0;
  // A chunk ends with a separator, which is a miss, so no run of hits is left over.
  for (const Miss& miss : misses_) {
    const std::size_t piece_index = *missed_pieces++;
    end = copy_ids<kHitRunBlockSize>(table_ids + next_piece_index, piece_index - next_piece_index,
                                     end);
    next_piece_index = piece_index + 1;
    if (miss.ids != nullptr) [[likely]] {
      end = copy_ids<kCopyBlockSize>(miss.ids, miss.id_count, end);
      continue;
    }
    const TokenId id = *separator_id++;
    if (id == kEndOfText) out.offsets.push_back(end - out.ids.data());
    *end = id;
    end += id < kEndOfText ? 1 : 0;
  }
  out.ids.commit_append(end);
}

bool ChunkEncoder::may_border_safe_split(std::string_view piece) const {
  return !plan_.safe_splits.empty() &&
         (utf8::get_byte(piece, 0) >= 0x80 || utf8::get_byte(piece, piece.size() - 1) >= 0x80);
}

void ChunkEncoder::update_caches() {
  for (std::size_t index = 0; index < unseen_.size(); ++index) {
    constexpr std::size_t kPrefetchDistance = 12;
    cache_.prefetch(unseen_[std::min(index + kPrefetchDistance, unseen_.size() - 1)].hash);
    const auto& [text, hash, whole_id] = unseen_[index];
    // A piece with a `whole_id` is encoded as that one token only if it borders no safe split,
    // which no cache records.
    if (whole_id && may_border_safe_split(text)) continue;
    const auto ids = whole_id ? std::span(&*whole_id, 1) : unseen_ids_[index];
    if (cache_.is_full()) {
      cache_.reset();
      table_.reset(plan_.known_pieces.table);
    }
    if (const auto entry = cache_.insert(hash, text, ids))
      table_.insert_if_short(PieceKey(text), cache_.to_table_value(entry->get_ids()));
  }
}

}  // namespace tokenmill
