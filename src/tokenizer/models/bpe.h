#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/containers/trie.h"
#include "tokenizer/models/merges.h"
#include "tokenizer/models/models.h"
#include "tokenizer/saved_settings.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill {

class Bpe final : public Model, public SavedSettings {
 public:
  struct Options {
    /// The probability that a merge is skipped.
    std::optional<float> dropout;
    std::optional<std::string> unk_token;
    std::optional<std::string> continuing_subword_prefix;
    std::optional<std::string> end_of_word_suffix;
    bool fuse_unk = false;
    bool byte_fallback = false;
    /// Whether a piece that is in the vocabulary becomes that token, regardless of the merges.
    bool ignore_merges = false;
  };

  Bpe(Json json, PlanArchive& archive);

  [[nodiscard]] std::string_view get_type() const override { return "BPE"; }
  [[nodiscard]] const Vocabulary& get_vocabulary() const override { return vocabulary_; }
  void tokenize(std::string_view piece, std::vector<Token>& tokens) const override;
  [[nodiscard]] bool is_deterministic() const override { return options_.dropout.value_or(0) == 0; }
  [[nodiscard]] std::string_view get_min_source_text(TokenId id) const override;
  [[nodiscard]] std::optional<TokenId> find_unknown_token_id() const override {
    return options_.unk_token ? vocabulary_.find_id(*options_.unk_token) : std::nullopt;
  }
  void write_json(JsonWriter& out) const override;

  /// Returns a copy that has neither `dropout` nor `ignore_merges`.
  [[nodiscard]] models::Pointer with_plain_merging() const;

  [[nodiscard]] const Options& get_options() const { return options_; }
  [[nodiscard]] const Merges& get_merges() const { return merges_; }
  [[nodiscard]] const models::ByteTokens& get_byte_tokens() const { return byte_tokens_; }
  /// Returns SentencePiece's user-defined symbols. Each symbol is a single token before merging,
  /// and no merge rule uses it.
  [[nodiscard]] const std::vector<std::string>& get_user_symbols() const { return user_symbols_; }
  /// Returns whether a character's token depends on its position in the piece.
  [[nodiscard]] bool has_affixes() const { return !prefix_.empty() || !suffix_.empty(); }

  /// Appends the tokens that merging starts from: one for each character or user symbol of `piece`.
  /// A character outside the vocabulary becomes byte tokens under `byte_fallback`, or else
  /// `unk_token` (one for a whole run under `fuse_unk`), or no token if `unk_token` is not set.
  void append_initial_tokens(std::string_view piece, std::vector<Token>& tokens) const;
  /// Merges the tokens from `first_token_index` on, in O(n log n).
  void merge(std::vector<Token>& tokens, std::size_t first_token_index) const {
    merge(tokens, first_token_index, {options_.dropout.value_or(0)});
  }
  /// Selects when to retry a merge that dropout skipped: after the next accepted candidate, even a
  /// stale one (`tokenizers`), after the next merge (subword-nmt), or never (SentencePiece).
  enum class RetryPolicy : std::uint8_t { kAfterCandidate, kAfterMerge, kNever };
  struct MergeOptions {
    double dropout = 0;
    RetryPolicy retry_policy = RetryPolicy::kAfterCandidate;
    /// Merging stops when this many tokens remain.
    std::size_t min_token_count = 1;
  };
  void merge(std::vector<Token>& tokens, std::size_t first_token_index,
             MergeOptions merge_options) const;

 private:
  Options options_;
  std::string prefix_;
  std::string suffix_;
  Vocabulary vocabulary_;
  Merges merges_;
  models::ByteTokens byte_tokens_;
  std::vector<std::string> user_symbols_;
  Trie symbol_trie_;
};

}  // namespace tokenmill
