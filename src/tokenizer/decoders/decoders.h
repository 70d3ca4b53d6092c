#pragma once

#include <memory>
#include <string>

#include "tokenizer/component_json.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill::decoders {

using Pointer = std::shared_ptr<const Decoder>;

/// A decoder that rewrites each token independently, so its results can be precomputed in a table.
class TokenwiseDecoder : public Decoder {
 public:
  struct TokenPosition {
    bool is_first = false;
    bool is_last = false;
  };
  virtual void rewrite_token(std::string& token, TokenPosition position) const = 0;
  /// Returns whether the result of `rewrite_token` depends on `position.is_last`.
  [[nodiscard]] virtual bool depends_on_is_last() const { return false; }
  /// Returns whether the decoder does nothing except remove at most one leading character.
  [[nodiscard]] virtual bool is_single_prefix_strip() const { return false; }

  void decode_chain(std::vector<std::string>& tokens) const final {
    for (std::string& token : tokens)
      rewrite_token(token, {&token == &tokens.front(), &token == &tokens.back()});
  }
};

/// Removes the spaces that word-level tokenizers leave before punctuation and contractions.
void clean_up_tokenization(std::string& text);

Pointer make_bpe(Json json);
Pointer make_ctc(Json json);
Pointer make_metaspace(Json json);
Pointer make_replace(Json json);
Pointer make_sequence(Json json);
Pointer make_strip(Json json);
Pointer make_word_piece(Json json);

}  // namespace tokenmill::decoders
