#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "text/containers/partial_counts.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/plan/fused_steps.h"

namespace tokenmill::training {

/// The stages that turn text into a model's words.
struct WordStages {
  explicit WordStages(Definition source);

  const Definition definition;
  const Segmenter segmenter;
  /// Empty if the pre-tokenizer is custom, and so cannot be compiled.
  std::optional<FusedSteps> steps;
};

/// Distinct words sorted by descending count. The order of equal counts is unspecified.
struct SortedWords {
  std::vector<CountedWord> entries;
  /// Owns the strings of `entries`.
  std::shared_ptr<const void> owner;
};

/// One thread's word counts. The scanner's pieces are counted directly, and the pre-tokenizer steps
/// that follow the scanner (`FusedSteps::trailing`) run once for each distinct piece, in
/// `take_words`.
class TextCounter {
 public:
  TextCounter(const WordStages& stages, bool counts_added_tokens);
  TextCounter(TextCounter&&) = delete;
  ~TextCounter();

  /// Adds `text`, which is valid UTF-8. The counts are complete after `flush`. `continues_text`
  /// means that `text` is not the start of its document, so no prefix is added to it.
  void add(std::string_view text, bool continues_text);
  void flush();
  void merge_from(TextCounter& other);
  /// Swaps the piece counts and the word counts with the counters at `first_index` and `first_index
  /// + 1` of `counts`.
  void swap_counts(PartialCounts& counts, std::size_t first_index);
  /// Returns the counted words, and resets the word counts.
  [[nodiscard]] SortedWords take_words();

  std::uint64_t byte_count = 0;
  /// The number of added tokens in the text, or 0 if `counts_added_tokens` counts them as words.
  std::uint64_t added_token_count = 0;

 private:
  class PieceScanner;
  void add_unfused(std::string_view text);
  void count_added_token(std::string_view text);

  const WordStages& stages_;
  bool counts_added_tokens_;
  std::unique_ptr<PieceScanner> piece_scanner_;
  WordCounter pieces_;
  // The words that need no trailing steps.
  WordCounter words_;
};

}  // namespace tokenmill::training
