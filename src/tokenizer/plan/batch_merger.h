#pragma once

#include <cstdint>
#include <span>

#include "simd/kernels.h"
#include "tokenizer/models/merges.h"
#include "tokenmill/base/buffer.h"

namespace tokenmill {

/// Runs BPE on many short words, interleaving their merges. The merges of one word depend on each
/// other and each misses the CPU cache; across words those misses overlap.
class BatchMerger {
 public:
  static constexpr std::size_t kMaxWordSize = 64;

  void clear();
  /// Adds a word of 1 to `kMaxWordSize` tokens. `get_token(i)` returns token i, and `get_rank(i)`
  /// the rank of merging it with token i + 1.
  template <class GetToken, class GetRank>
  void add(std::size_t size, const GetToken& get_token, const GetRank& get_rank) {
    const std::size_t start = allocate_word(size);
    TokenId* tokens = &tokens_[start];
    std::uint32_t* candidates = &candidates_[start];
    for (std::uint32_t position = 0; position + 1 < size; ++position) {
      tokens[position] = get_token(position);
      candidates[position] = (get_rank(position) << kPositionBits) | position;
    }
    tokens[size - 1] = get_token(size - 1);
  }
  /// Adds a word whose pair ranks are looked up by `merge_words`.
  void add(std::span<const TokenId> word);
  void merge_words(const Merges& merges);
  /// Writes the merged tokens of the word with `word_index` to `out`, and returns their end.
  TokenId* write_word(std::size_t word_index, TokenId* out) const;

 private:
  static constexpr int kPositionBits = 6;
  static constexpr std::uint32_t kPositionMask = (1U << kPositionBits) - 1;
  static constexpr std::uint32_t kNoCandidate = Merges::kNoRank << kPositionBits;

  struct Word {
    std::uint32_t start;
    // A bit for each position that still starts a token.
    std::uint64_t token_starts;
  };
  // Allocates a word of `size` tokens, and returns its start index in `tokens_` and `candidates_`.
  std::size_t allocate_word(std::size_t size);
  void look_up_ranks(const Merges& merges, std::size_t pair_count);
  // Finds each active word's best candidate, removes the words that have none, and returns the
  // remaining count.
  std::size_t remove_finished_words(const Merges& merges, std::size_t active_count);
  // Applies one merge to each active word, and returns the number of new pairs.
  std::size_t merge_best_pairs(const Merges& merges, std::size_t active_count);

  Buffer<Word> words_;
  Buffer<TokenId> tokens_;
  // For each token, `(rank of merging it with the next << kPositionBits) | position`, so that the
  // minimum is the next merge.
  Buffer<std::uint32_t> candidates_;

  // One element for each word that can still be merged.
  Buffer<simd::Row> candidate_ranges_;
  Buffer<std::uint32_t> active_words_;
  Buffer<std::uint32_t> best_candidates_;
  // For each new pair of a round: its key; its location, which is
  // `(index in candidates_ << kPositionBits) | position`; and its rank.
  Buffer<Merges::Key> pair_keys_;
  Buffer<std::uint32_t> pair_locations_;
  Buffer<std::uint32_t> pair_ranks_;
};

}  // namespace tokenmill
