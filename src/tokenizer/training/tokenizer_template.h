#pragma once

#include "tokenizer/training/tokenizer_trainer.h"

namespace tokenmill {

/// A complete tokenizer except for its vocabulary.
class TokenizerTemplate {
 public:
  /// Uses the default stages for a model `type`. For BPE they are byte-level and lossless.
  /// Non-empty `special_tokens` replace the default ones, except those that the stages require.
  explicit TokenizerTemplate(ModelType type, const std::vector<std::string>& special_tokens = {});
  /// Copies the stages, model options and special tokens of `reference`.
  explicit TokenizerTemplate(Definition reference);

  /// Initialized with what the stages require, such as their special tokens and the byte alphabet.
  /// The caller sets `vocab_size`.
  TrainerOptions trainer_options;

  void add_special_token(const std::string& special_token);

  [[nodiscard]] TokenizerTrainer create_trainer() const;
  /// Combines the stages with a trained model, and updates the token ids in the stages. Throws
  /// DataError if there was no text. Throws UsageError if all text was held out, or if the alphabet
  /// and the special and reserved tokens together exceed `vocab_size`.
  [[nodiscard]] Definition build_definition(const TrainingResult& result) const;

 private:
  Definition stages_;
};

}  // namespace tokenmill
