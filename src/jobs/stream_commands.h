#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/dataset/manifest.h"
#include "tokenmill/execution/run_options.h"
#include "tokenmill/recipe/recipe.h"
#include "tokenmill/records/table_view.h"

/// Jobs that stream their result and store nothing. They ignore the recipe's `output`.
namespace tokenmill {

/// Writes one line per row: the ids of the first field, separated by spaces.
void print_ids(const Recipe& recipe, const RunOptions& options, const WriteBytes& write);

struct FileCounts {
  std::string path;
  /// For each field, its counters and a "rows" entry.
  std::vector<Counts> fields;
};

/// Encodes the recipe's inputs, and returns the counts of each input file.
std::vector<FileCounts> count_tokens(const Recipe& recipe, const RunOptions& options);

/// Decodes each line of ids in `paths`, and writes the texts separated by newlines. Spaces, tabs,
/// commas and square brackets separate the ids. Throws DataError for other text or an unknown id.
void print_text(const Tokenizer& tokenizer, const std::vector<std::string>& paths,
                bool skip_special_tokens, const WriteBytes& write);

}  // namespace tokenmill
