#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/utf8.h"
#include "tokenizer/plan/batch_merger.h"
#include "tokenizer/plan/plan.h"

namespace tokenmill {

/// A piece that no cache holds.
struct UnseenPiece {
  std::string_view text;
  std::uint64_t hash;
  /// Set by `PieceEncoder` under `ignore_merges` if the whole piece is a token that merging does
  /// not produce. This id replaces the piece's merged ids, unless a safe split separated the piece
  /// from a longer piece.
  std::optional<TokenId> whole_token_id;
};

/// Runs the model on unseen pieces. Not thread-safe.
class PieceEncoder {
 public:
  explicit PieceEncoder(const Plan& plan) : plan_(plan), space_(utf8::encode(plan.steps.space)) {}

  /// Replaces `out` with the ids of each piece.
  void encode(std::span<UnseenPiece> pieces, IdBatch& out);

 private:
  /// Returns the word that the trailing steps would produce from `piece`, if that is known without
  /// running them.
  std::optional<std::string_view> to_single_word(std::string_view piece);
  void encode_with_model(std::string_view piece, IdBatch& out);
  void merge_batch(std::span<UnseenPiece> pieces, IdBatch& out);
  /// Each of these adds `piece` to `merger_` in one form of initial tokens, or returns false if
  /// that form does not apply or is too long.
  bool add_bytes(const ByteMerging& bytes, std::string_view piece);
  bool add_whole_chars(std::string_view piece);
  bool add_chars(std::string_view piece);
  /// Stores the initial, unmerged tokens of `piece` in `tokens_`.
  void compute_initial_tokens(std::string_view piece);
  /// Sets `whole_token_id` in each piece that is a token other than its ids in `merged`.
  void find_whole_tokens(std::span<UnseenPiece> pieces, const IdBatch& merged);
  void append_tokens(IdBatch& out);

  const Plan& plan_;
  std::string space_;
  BatchMerger merger_;
  std::vector<Piece> sub_pieces_;
  std::vector<Token> tokens_;
  /// The initial token ids of the piece that is being added to `merger_`.
  Buffer<TokenId> word_;
  /// Piece text in the model's form: with space markers, or in the byte-level alphabet.
  Buffer<char> model_text_;
  /// The vocabulary lookups of `find_whole_tokens`: each one's text, piece index and resulting id.
  Buffer<std::string_view> query_texts_;
  Buffer<std::size_t> query_indices_;
  Buffer<TokenId> query_ids_;
};

}  // namespace tokenmill
