#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/tokenizer/definition.h"

namespace tokenmill {

enum class ModelType : std::uint8_t { kBpe, kWordPiece, kUnigram, kWordLevel };
/// The names of the `ModelType` values in `tokenizer.json`.
inline constexpr std::array<std::string_view, 4> kModelTypes{"BPE", "WordPiece", "Unigram",
                                                             "WordLevel"};

/// Options for learning a vocabulary. Names and meanings follow the trainers of `tokenizers`.
struct TrainerOptions {
  ModelType type = ModelType::kBpe;
  /// Includes the special tokens and the alphabet. These are never dropped to fit this size.
  std::size_t vocab_size = 30'000;
  /// These get the first ids, and become added tokens.
  std::vector<AddedToken> special_tokens;
  /// Byte tokens such as "<0x41>". These get the next ids, and are never matched in text.
  std::vector<std::string> byte_fallback_tokens;
  /// The minimum count of a pair to merge, or of a WordLevel word.
  std::uint64_t min_frequency = 0;

  /// Characters that get tokens even if they do not occur in the text.
  std::string initial_alphabet;
  /// The maximum number of characters to keep. The most frequent are kept.
  std::optional<std::size_t> limit_alphabet;

  /// For BPE and WordPiece.
  std::optional<std::string> continuing_subword_prefix;
  std::optional<std::string> end_of_word_suffix;
  /// A merged token must have fewer characters than this, unless it has only two.
  std::optional<std::size_t> max_token_length;

  /// For Unigram.
  std::optional<std::string> unk_token;
  std::size_t max_piece_length = 16;
  std::size_t seed_size = 1'000'000;
  std::size_t n_sub_iterations = 2;
  double shrinking_factor = 0.75;

  /// The fraction of the text that is excluded from training and used to evaluate the result.
  double holdout = 0;
  /// Whether the text of an added token counts as a word, as it does in `tokenizers`.
  bool counts_added_tokens = true;

  /// Sets the options present in `json`. Throws UsageError for an unknown key or an invalid value.
  void read_json(Json json);
  void validate() const;
};

}  // namespace tokenmill
