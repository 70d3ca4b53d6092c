#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tokenmill/tokenizer/definition.h"

namespace tokenmill {

/// A tokenizer class of transformers 5. It takes the vocabulary from `tokenizer.json`, but builds
/// its own pipeline, and has defaults for the named tokens.
struct TokenizerClass {
  /// The kind of vocabulary on which the class's pipeline preserves text.
  enum class Vocabulary : std::uint8_t { kByteLevelBpe, kMetaspaceBpe, kWordPiece, kUnigram };

  std::string_view name;
  Vocabulary vocabulary;
  /// In the order of `ModelDirectory::kStandardTokenNames`. Empty where there is no default.
  std::array<std::string_view, 7> default_tokens;
  /// Replaces each stage of the definition that would produce different ids than the class's own
  /// stage. The first argument is tokenizer_config.json.
  void (*override_pipeline)(Json, Definition&);
  /// Whether the class adds its special tokens again, which clears their `single_word`, `lstrip`
  /// and `rstrip` flags.
  bool resets_special_tokens = false;

  [[nodiscard]] std::optional<std::string_view> find_default_token(std::string_view role) const;
};

/// Returns the class that AutoTokenizer selects. Returns null if that class uses the pipeline in
/// the tokenizer file unchanged, is not one that chat models use, or expects a different kind of
/// vocabulary than `file_definition` has.
const TokenizerClass* select_tokenizer_class(Json tokenizer_config, Json model_config,
                                             const Definition& file_definition);

/// Replaces the split pattern if tokenizer_config.json sets "fix_mistral_regex" and transformers
/// applies that option to the model: a Mistral model that was saved by transformers 4, with a
/// byte-level BPE vocabulary of over 100,000 tokens.
void apply_mistral_regex_fix(Json tokenizer_config, Json model_config, Definition& definition);

}  // namespace tokenmill
