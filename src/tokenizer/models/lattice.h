#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/containers/trie.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill::models {

/// All segmentations of a text into scored tokens. Each method appends the tokens of one path.
struct Lattice {
  /// The id for a character that has no single-character token.
  static constexpr TokenId kUnknown = UINT32_MAX;

  /// Finds the path with the highest score. Scores are summed in `Score`, whose rounding can decide
  /// between nearly equal paths.
  template <class Score>
  void find_best_path(std::string_view text, std::vector<Token>& tokens) const;
  /// Samples a path with probability proportional to exp(alpha * score).
  void sample_path(std::string_view text, double alpha, std::vector<Token>& tokens) const;
  /// Same as `sample_path`, but samples only from the `nbest_size` best paths.
  void sample_nbest_path(std::string_view text, double alpha, std::size_t nbest_size,
                         std::vector<Token>& tokens) const;

  Trie trie;
  SharedSpan<double> scores;
  double unknown_score = 0;
};

}  // namespace tokenmill::models
