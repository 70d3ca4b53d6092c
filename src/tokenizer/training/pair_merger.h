#pragma once

#include <ankerl/unordered_dense.h>

#include <array>
#include <memory>
#include <optional>
#include <queue>
#include <vector>

#include "tokenizer/training/symbol_text.h"
#include "tokenmill/tokenizer/ids.h"

namespace tokenmill::training {

/// Finds the most frequent pair of adjacent symbols and merges it, in time proportional to the
/// pair's occurrences.
///
/// A merged symbol occupies the cells of its characters and is stored in the first and the last of
/// them, so reading either adjacent symbol takes one load.
///
/// Each pair has a list of positions, which may be stale. A pair's count
/// only decreases after the merge that created it, so rare pairs, which are the majority, are not
/// tracked. When no tracked pair is left, the text is indexed again with a lower threshold.
template <class Symbol>
class PairMerger {
 public:
  struct Options {
    /// The number of initial tokens. Symbol `n + 1` is token `n`.
    std::size_t initial_token_count;
    std::uint64_t min_frequency;
    /// A merged token must have fewer characters than this, unless it has only two.
    std::size_t max_length;
    /// The approximate number of merges.
    std::size_t expected_merge_count;
  };
  PairMerger(SymbolText<Symbol> text, Options options);

  /// Returns the most frequent pair, or nothing if none is left. Ties go to the lowest ids.
  std::optional<std::array<TokenId, 2>> find_best_pair();
  /// Replaces every occurrence of the pair from `find_best_pair` by `token`.
  void merge_best_pair(TokenId token);
  /// Discards the pair from `find_best_pair` without merging it.
  void skip_best_pair();

 private:
  using Key = std::uint64_t;
  struct Pair {
    std::uint64_t count = 0;
    std::uint32_t position_count = 0;
    std::unique_ptr<std::uint32_t[]> positions;
  };
  struct Candidate {
    bool operator<(const Candidate& other) const {
      return count != other.count ? count < other.count
                                  : std::pair(tokens, key) > std::pair(other.tokens, other.key);
    }
    std::uint64_t count;
    std::array<TokenId, 2> tokens;
    Key key;
  };
  // The occurrences of one symbol next to the merged pair, on one side, during one merge.
  // `build_index` also uses this type, for the occurrences of any pair.
  struct Neighbor {
    std::uint64_t count = 0;
    std::uint32_t position_count = 0;
    std::uint32_t* next_position = nullptr;
  };
  struct Side {
    void add(Symbol symbol, std::uint64_t weight);
    std::vector<Neighbor> neighbors;
    Buffer<Symbol> seen_symbols;
    std::size_t seen_count = 0;
  };
  struct MergeSite {
    std::uint32_t position;
    Symbol before;
    Symbol after;
  };

  static Key make_key(Symbol left, Symbol right) { return (Key{left} << 32) | right; }
  template <class Visit>
  void for_each_pair(const Visit& visit) const;
  void build_index();
  std::uint32_t* track_pair(Symbol left, Symbol right, const Neighbor& neighbor);
  void decrease_count(Symbol left, Symbol right, std::uint64_t count);
  void replace_occurrences(const Pair& pair, Symbol left, Symbol right, Symbol joined);
  void record_new_positions();

  SymbolText<Symbol> text_;
  Options options_;
  // Indexed by symbol. Two symbols share a token if a merge produces an existing token.
  std::vector<TokenId> tokens_;
  // The number of characters (cells) of each symbol.
  std::vector<std::uint32_t> lengths_;

  // Every pair of at least this count is tracked.
  std::uint64_t threshold_ = 0;
  ankerl::unordered_dense::map<Key, Pair> pairs_;
  std::priority_queue<Candidate> queue_;

  Side before_;
  Side after_;
  Buffer<MergeSite> sites_;
};

}  // namespace tokenmill::training
