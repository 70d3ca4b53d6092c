#pragma once

#include <array>
#include <span>

#include "loader/collation/batch_writer.h"
#include "tokenmill/text/index_range.h"
#include "translation/field/word_arrays.h"

namespace tokenmill::translation {

/// Truncates rows of words, adds their start and end tokens, and pads them. Thread-safe.
class WordCollator {
 public:
  /// The source length and the target length.
  using Lengths = std::array<std::uint32_t, 2>;

  /// `fields` and `arrays` must outlive this object.
  WordCollator(const Fields& fields, const WordArrays& arrays);

  /// Returns the sequence lengths after truncation and with start and end tokens. The target length
  /// is 0 for a row with no target.
  [[nodiscard]] Lengths compute_lengths(std::size_t source_word_count,
                                        std::size_t target_word_count) const {
    if (target_word_count == 0 && fields_.settings.is_lm()) target_word_count = source_word_count;
    return {sides_[0].compute_length(source_word_count),
            target_word_count == 0 ? 0 : sides_[1].compute_length(target_word_count)};
  }
  /// Returns the maximum source and target lengths of `rows`.
  [[nodiscard]] Lengths compute_widths(std::span<const WordRow> rows) const;
  /// Either all of `rows` must have a target, or none.
  void collate(std::span<const WordRow> rows, BatchWriter& out) const;
  /// Returns the spec of the output of `collate` for rows that have a target.
  [[nodiscard]] SpecDict get_spec() const;

 private:
  // How the words of one side (source or target), or their feature labels, become a sequence.
  struct Side {
    [[nodiscard]] IndexRange get_kept_range(std::size_t word_count) const {
      return {skipped_count,
              std::max<std::size_t>(std::min(word_count, max_word_count), skipped_count)};
    }
    [[nodiscard]] std::uint32_t compute_length(std::size_t word_count) const {
      return get_kept_range(word_count).size() + (start_id ? 1 : 0) + (end_id ? 1 : 0);
    }
    /// Returns the sequence position of a word that is not truncated.
    [[nodiscard]] std::size_t to_position(std::size_t word_index) const {
      return word_index - skipped_count + (start_id ? 1 : 0);
    }
    void write(const ArrayRow& ids, std::size_t width, std::int64_t* out) const;

    std::size_t max_word_count;
    // The number of leading words to omit: 1 for a target with no start token, and otherwise 0.
    std::size_t skipped_count;
    std::optional<TokenId> start_id;
    std::optional<TokenId> end_id;
    TokenId pad_id;
  };

  // A language model's row stores no target, and uses its source as the target.
  [[nodiscard]] static ArrayRow get_target(const WordRow& row) {
    return row.tgt.size > 0 ? row.tgt : row.src;
  }
  void write_features(std::span<const WordRow> rows, std::size_t width, BatchWriter& out) const;
  // Writes the inputs of copy attention: a vocabulary of each row's source words, and the ids of
  // the row's source and target words in that vocabulary.
  void write_copy_maps(std::span<const WordRow> rows, Lengths widths, bool has_target,
                       BatchWriter& out) const;
  void write_alignments(std::span<const WordRow> rows, BatchWriter& out) const;

  const Fields& fields_;
  const WordArrays& arrays_;
  std::array<Side, 2> sides_;
};

}  // namespace tokenmill::translation
