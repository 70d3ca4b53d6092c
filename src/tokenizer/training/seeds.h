#pragma once

#include <vector>

#include "tokenizer/training/symbol_text.h"
#include "tokenizer/training/trainer_options.h"

namespace tokenmill::training {

using CharText = SymbolText<std::uint32_t>;

/// The candidate tokens (*pieces*) of a Unigram model, and all their occurrences in a text. One
/// piece index for each position suffices, because the pieces that start there are the longest one
/// and its chain of prefixes.
struct PieceIndex {
  struct Piece {
    /// The index of the longest piece that is a proper prefix of this one, or 0. It is always lower
    /// than this piece's index.
    std::uint32_t prefix = 0;
    std::uint32_t length = 0;
    double probability = 0;
  };
  /// Piece 0 is a null entry. The characters follow, indexed by their symbols.
  std::vector<Piece> pieces;
  /// For each piece, the position of one occurrence.
  std::vector<std::uint32_t> example_positions;
  /// For each position, the longest piece that starts there, or 0 at a word boundary.
  Buffer<std::uint32_t> longest_pieces;
  /// For each piece that `find_seeds` returns, the number of characters that its occurrences cover.
  /// `retain_pieces` does not update this.
  std::vector<double> seed_scores;

  /// Removes the pieces for which `is_kept` is false, and renumbers the rest.
  void retain_pieces(const std::vector<bool>& is_kept);
};

/// Returns the *seeds*, which are the pieces that training starts from: the characters, and the
/// substrings that cover the most text. The number of substrings is limited to `seed_size` or twice
/// `vocab_size`, whichever is greater. Each piece's `probability` is left at 0.
PieceIndex find_seeds(const CharText& text, std::size_t alphabet_size,
                      const TrainerOptions& options, std::size_t thread_count);

}  // namespace tokenmill::training
