#include "tokenizer/plan/batch_merger.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tokenmill {
void BatchMerger::clear() {
  words_.clear();
  tokens_.clear();
  candidate_ranges_.clear();
  pair_keys_.clear();
  pair_locations_.clear();
}

std::size_t BatchMerger::allocate_word(std::size_t size) {
  const auto start = static_cast<std::uint32_t>(tokens_.size());
  words_.push_back({start, UINT64_MAX >> (64 - size)});
  candidate_ranges_.push_back({start, static_cast<std::uint32_t>(size)});
  tokens_.resize(start +
                 ((size + simd::kRowGroupSize - 1) / simd::kRowGroupSize * simd::kRowGroupSize));
  candidates_.resize(start + kMaxWordSize);
  std::fill_n(&candidates_[start], kMaxWordSize, kNoCandidate);
  return start;
}

void BatchMerger::add(std::span<const TokenId> word) {
  const std::size_t start = allocate_word(word.size());
  std::ranges::copy(word, &tokens_[start]);
  for (std::size_t position = 0; position + 1 < word.size(); ++position) {
    pair_keys_.push_back(Merges::make_key({word[position], word[position + 1]}));
    pair_locations_.push_back(((start + position) << kPositionBits) | position);
  }
}

void BatchMerger::look_up_ranks(const Merges& merges, std::size_t pair_count) {
  pair_ranks_.resize(pair_count);
  merges.find_ranks({pair_keys_.data(), pair_count}, pair_ranks_.data());
  for (std::size_t pair_index = 0; pair_index < pair_count; ++pair_index) {
    candidates_[pair_locations_[pair_index] >> kPositionBits] =
        (pair_ranks_[pair_index] << kPositionBits) | (pair_locations_[pair_index] & kPositionMask);
  }
}

void BatchMerger::merge_words(const Merges& merges) {
  look_up_ranks(merges, pair_keys_.size());
  std::size_t active_count = words_.size();
  active_words_.resize(active_count);
  std::ranges::iota(active_words_, 0);
  best_candidates_.resize(active_count);
  pair_keys_.resize(2 * active_count);
  pair_locations_.resize(2 * active_count);
  while ((active_count = remove_finished_words(merges, active_count)) > 0)
    look_up_ranks(merges, merge_best_pairs(merges, active_count));
}

std::size_t BatchMerger::remove_finished_words(const Merges& merges, std::size_t active_count) {
  simd::compute_row_minima(candidates_.data(), {candidate_ranges_.data(), active_count},
                           best_candidates_.data());
  std::size_t kept_count = 0;
  for (std::size_t index = 0; index < active_count; ++index) {
    const std::uint32_t best = best_candidates_[kept_count] = best_candidates_[index];
    candidate_ranges_[kept_count] = candidate_ranges_[index];
    active_words_[kept_count] = active_words_[index];
    const std::uint32_t is_active = best < kNoCandidate ? 1 : 0;
    merges.prefetch_result((best >> kPositionBits) * is_active);
    kept_count += is_active;
  }
  return kept_count;
}

std::size_t BatchMerger::merge_best_pairs(const Merges& merges, std::size_t active_count) {
  std::size_t pair_count = 0;
  for (std::size_t index = 0; index < active_count; ++index) {
    Word& word = words_[active_words_[index]];
    const std::uint32_t start = word.start;
    const std::uint32_t position = best_candidates_[index] & kPositionMask;
    const TokenId merged = merges.get_result(best_candidates_[index] >> kPositionBits);
    const std::uint64_t position_bit = std::uint64_t{1} << position;
    const std::uint64_t earlier_starts = word.token_starts & (position_bit - 1);
    std::uint64_t later_starts = word.token_starts ^ earlier_starts ^ position_bit;
    candidates_[start + position] = candidates_[start + std::countr_zero(later_starts)] =
        kNoCandidate;
    later_starts &= later_starts - 1;
    word.token_starts = earlier_starts | position_bit | later_starts;
    tokens_[start + position] = merged;

    // Branchless: both new pairs are written, and each is counted only if that neighbor exists.
    const std::uint32_t left = 63 - std::countl_zero(earlier_starts | 1);
    pair_keys_[pair_count] = Merges::make_key({tokens_[start + left], merged});
    pair_locations_[pair_count] = ((start + left) << kPositionBits) | left;
    pair_count += earlier_starts != 0 ? 1 : 0;
    const std::uint32_t right =
        std::countr_zero(later_starts | static_cast<std::uint64_t>(later_starts == 0));
    pair_keys_[pair_count] = Merges::make_key({merged, tokens_[start + right]});
    pair_locations_[pair_count] = ((start + position) << kPositionBits) | position;
    pair_count += later_starts != 0 ? 1 : 0;
  }
  return pair_count;
}

TokenId* BatchMerger::write_word(std::size_t word_index, TokenId* out) const {
  const Word& word = words_[word_index];
  for (std::uint64_t token_starts = word.token_starts; token_starts != 0;
       token_starts &= token_starts - 1) {
    *out++ = tokens_[word.start + std::countr_zero(token_starts)];
  }
  return out;
}

}  // namespace tokenmill
