#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tokenmill/execution/run_options.h"
#include "tokenmill/recipe/recipe.h"

namespace tokenmill::translation {

struct VocabReport {
  struct File {
    std::string path;
    /// The number of distinct tokens.
    std::uint64_t token_count;
    std::uint64_t occurrence_count;
  };
  struct Source {
    std::string name;
    std::uint64_t example_count;
    /// True if counting stopped at `n_sample` examples.
    bool is_sampled;
  };
  std::vector<File> files;
  std::vector<Source> sources;

  void write_json(JsonWriter& out) const;
};

/// Counts the words of the recipe's words field, and writes the vocabulary files that the field
/// names. The result does not depend on the thread count. If `sample_directory` is set, writes the
/// counted examples there as `SOURCE.src` and `SOURCE.tgt`. Replaces an existing file only if
/// `options.overwrite` is set.
VocabReport count_vocab(const Recipe& recipe, const RunOptions& options = {},
                        const std::optional<std::string>& sample_directory = {});

}  // namespace tokenmill::translation
