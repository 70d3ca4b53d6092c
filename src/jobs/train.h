#pragma once

#include <string>
#include <vector>

#include "tokenizer/training/tokenizer_template.h"
#include "tokenmill/execution/run_options.h"
#include "tokenmill/recipe/recipe.h"

/// Tokenizer training on files. The recipe has one field of type text, which names the column and
/// needs no tokenizer.
namespace tokenmill {

/// The rows and files that training did not use.
struct SkippedInput {
  /// The number of dropped rows by reason.
  Counts dropped;
  /// Files in input directories that have no known format.
  std::vector<std::string> skipped_files;
};

/// Adds the text of the recipe's sources to `trainer`.
SkippedInput add_training_text(const Recipe& recipe, TokenizerTrainer& trainer,
                               const RunOptions& options = {});

struct TrainedFile {
  std::string path;
  std::size_t vocab_size;
  TrainingReport report;
  SkippedInput skipped_input;

  void write_json(JsonWriter& out) const;
};

/// Trains a tokenizer, and writes it to the recipe's output, which is a file or an existing
/// directory. Replaces an existing file only if `options.overwrite` is set.
TrainedFile train_tokenizer(const Recipe& recipe, const TokenizerTemplate& tokenizer_template,
                            const RunOptions& options = {});

}  // namespace tokenmill
