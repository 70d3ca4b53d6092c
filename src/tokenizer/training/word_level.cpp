#include <algorithm>

#include "tokenizer/training/alphabet.h"
#include "tokenizer/training/learners.h"

namespace tokenmill::training {

LearnedModel learn_word_level(SortedWords words, const TrainerOptions& options) {
  LearnedModel learned{.tokens = make_initial_vocabulary(options)};
  learned.base_size = learned.tokens.size();
  auto& entries = words.entries;
  const auto sorted_count =
      static_cast<std::ptrdiff_t>(std::min(entries.size(), options.vocab_size));
  std::ranges::partial_sort(entries, entries.begin() + sorted_count,
                            [](const auto& a, const auto& b) {
                              return a.count != b.count ? a.count > b.count : a.token < b.token;
                            });
  for (const CountedWord& word : entries) {
    if (learned.tokens.size() >= options.vocab_size || word.count < options.min_frequency) break;
    learned.tokens.add(word.token);
  }
  return learned;
}

}  // namespace tokenmill::training
