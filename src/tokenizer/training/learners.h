#pragma once

#include <array>
#include <optional>
#include <vector>

#include "tokenizer/training/text_counter.h"
#include "tokenizer/training/trainer_options.h"
#include "tokenmill/base/progress.h"

namespace tokenmill::training {

struct LearnedModel {
  /// A token's index is its id.
  WordTable tokens;
  /// See `TrainingReport::base_size`.
  std::size_t base_size = 0;
  std::vector<std::array<TokenId, 2>> merges;
  /// For Unigram.
  std::vector<double> scores;
  std::optional<TokenId> unk_id;
};

/// Learns BPE merges. Also used for WordPiece, whose vocabulary is that of a BPE with a prefix.
LearnedModel learn_merges(SortedWords words, const TrainerOptions& options, Progress& progress);
LearnedModel learn_unigram(SortedWords words, const TrainerOptions& options,
                           std::size_t thread_count, Progress& progress);
LearnedModel learn_word_level(SortedWords words, const TrainerOptions& options);

}  // namespace tokenmill::training
