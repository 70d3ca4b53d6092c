#pragma once

#include "base/plan_archive.h"
#include "tokenizer/plan/piece_cache.h"
#include "tokenizer/plan/token_table.h"
#include "tokenmill/tokenizer/vocabulary.h"

namespace tokenmill {

struct Plan;

/// The result of encoding a plan's own vocabulary. It initializes each thread's caches, so that a
/// word that is one token never reaches the model.
struct KnownPieces {
  /// Requires a deterministic model.
  static KnownPieces from_plan(const Plan& plan);
  void transfer(PlanArchive& archive) {
    archive(table, cache.index, cache.log, whole_tokens, whole_token_filter);
  }

  /// A Bloom filter on a piece's `hash`: returns false for nearly all pieces not in `whole_tokens`.
  [[nodiscard]] bool may_be_whole_token(std::uint64_t hash) const {
    return whole_token_filter.empty() ||
           (whole_token_filter[get_filter_index(hash)] & get_filter_bit(hash)) != 0;
  }

  TokenTable::Contents table;
  PieceCache::Contents cache;
  /// Under `ignore_merges`, a superset of the tokens that merging does not produce.
  Vocabulary whole_tokens;
  SharedSpan<std::uint64_t> whole_token_filter;

 private:
  static constexpr std::size_t kFilterWordCount = 1024;
  static std::size_t get_filter_index(std::uint64_t hash) {
    return (hash >> 32) % kFilterWordCount;
  }
  static std::uint64_t get_filter_bit(std::uint64_t hash) {
    return std::uint64_t{1} << (hash >> 58);
  }
};

}  // namespace tokenmill
