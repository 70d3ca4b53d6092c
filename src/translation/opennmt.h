#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tokenmill/translation/vocab.h"

namespace tokenmill::translation {

struct ConvertedRecipe {
  std::string yaml;
  /// The keys that were not converted, and the assumptions made. `yaml` repeats them as comments.
  std::vector<std::string> notes;
};

/// Converts the OpenNMT-py or eole config at `path` to a recipe. The config's paths are relative to
/// the working directory, and the recipe's are made relative to `recipe_directory`. If `profile` is
/// unset, it is inferred from the config's keys. Throws UsageError.
ConvertedRecipe convert_opennmt_config(const std::string& path,
                                       const std::string& recipe_directory = ".",
                                       std::optional<Profile> profile = {});

}  // namespace tokenmill::translation
