#pragma once

#include "base/names.h"
#include "json/options.h"
#include "recipe/source_options.h"
#include "tokenmill/recipe/recipe.h"

/// The declaration of each recipe option; json/options.h describes `declare`. Parsing, saving, help
/// and the schema all visit these lists.
namespace tokenmill {

namespace docs {
inline constexpr std::string_view kSources =
    "The inputs, each under a name of your choice. They are read in order.";
inline constexpr std::string_view kFields =
    "The fields to store for each row, each under its name in the dataset.";
inline constexpr std::string_view kValidation =
    "Rows to hold out, as a separate dataset in the subdirectory validation.";
inline constexpr std::string_view kOutput = "The location and shard size of the dataset.";
}  // namespace docs

void declare(ValidationOptions& validation, auto&& option) {
  option("fraction", validation.fraction,
         "The fraction of rows to hold out for validation: at least 0, and less than 1.");
  option("seed", validation.seed, "The seed of the hash that selects the validation rows.");
  option("by", validation.by,
         "The field whose content is hashed to assign a row to a split. By default, the first "
         "text, chat or words field.");
  option("source", validation.source,
         "Sources whose rows are all held out, besides those named valid, validation, val or dev.");
  option("train_on", validation.train_on,
         "Sources to train on although their names, such as dev or test, suggest otherwise.");
}

void declare(OutputOptions& output, auto&& option) {
  option("path", output.path, "The output directory of the dataset.");
  option("shard_size", output.shard_size, "Bytes of input for each shard.");
}

void declare(Recipe& recipe, auto&& option) {
  option("on_error", recipe.on_error,
         "How to handle a bad row: stop the job, or skip the row and write it to a rejects file.",
         EnumNames<2>{"stop", "skip"});
}

}  // namespace tokenmill
