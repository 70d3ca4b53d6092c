#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tokenmill/base/error.h"
#include "tokenmill/formats/rows.h"
#include "tokenmill/translation/words.h"

namespace tokenmill::translation {

/// The feature label of a token that inherits no label from a source word.
inline constexpr std::string_view kNullLabel = "<null>";

/// The text of one input row, as lines of valid UTF-8. A feature is a per-word annotation of the
/// source, such as a part of speech, and a label is its value for one word.
struct ExampleLines {
  std::string_view src;
  std::optional<std::string_view> tgt;
  /// For each feature, a label for each word of the source.
  std::span<const std::string_view> features;
  /// An alternative to `features`: the number of labels inside each source word, as in
  /// `word￨label￨label`.
  std::size_t inline_feature_count = 0;
  /// The labels, as `label￨label`, for each word of a source line that has no inline labels.
  std::optional<std::string_view> default_labels;
  /// Word alignment pairs `source-target` of 0-based word indices.
  std::optional<std::string_view> align;
  /// Whether to split the lines with `split_at_spaces` instead of `split_words`. A source with
  /// features always uses `split_words`.
  bool preserves_whitespace = false;
};

/// An error in a row's line of word alignments.
class AlignmentError : public DataError {
 public:
  using DataError::DataError;
};

/// A row as words. The words are views into the ExampleLines, into a vocabulary, or into `arena`.
struct Example {
  /// A source word index and a target word index.
  using AlignmentPair = std::array<std::uint32_t, 2>;

  /// Removes all words, labels and alignment pairs. Does not reset `arena`.
  void clear(std::size_t feature_count, bool with_target);
  /// Replaces the content with the words of `lines`. Does not reset `arena`. Throws DataError.
  void read(const ExampleLines& lines);
  std::string_view store_word(std::string_view word) { return arena.store(word); }

  /// Returns the source words, followed by the target words if `has_target`.
  [[nodiscard]] std::span<Words> get_sides() { return {words.data(), has_target ? 2U : 1U}; }
  [[nodiscard]] Words& get_src() { return words[0]; }
  [[nodiscard]] Words& get_tgt() { return words[1]; }
  [[nodiscard]] bool has_empty_side() const {
    return words[0].empty() || (has_target && words[1].empty());
  }
  /// Returns the index of the first feature whose label count differs from the source word count.
  [[nodiscard]] std::optional<std::size_t> find_misaligned_feature() const;
  [[nodiscard]] std::string describe_misaligned_feature(std::size_t feature_index,
                                                        std::string_view name) const;

  /// A word, and the index of the source word whose labels it inherits, or kNoOrigin.
  struct TrackedWord {
    std::string_view word;
    std::size_t origin;
  };
  static constexpr std::size_t kNoOrigin = SIZE_MAX;
  /// Replaces the words of `side`, which is the source (0) or the target (1). Each new source word
  /// gets the labels of its origin. A misaligned feature loses all of its labels.
  void replace_words(std::size_t side, std::span<const TrackedWord> tracked_words);

  /// The source words, then the target words.
  std::array<Words, 2> words;
  bool has_target = false;
  /// For each feature, one label per source word.
  std::vector<Words> features;
  std::vector<AlignmentPair> align;
  StringArena arena;
};

}  // namespace tokenmill::translation
