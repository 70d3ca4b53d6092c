#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/recipe/recipe.h"

namespace tokenmill {

/// Returns the names of the sources whose rows are all held out, in the recipe's order. A source is
/// held out if it is in `validation.source`, or if it has a conventional name such as "valid" or
/// "dev" and is not in `validation.train_on`. Throws UsageError if a source with an ambiguous name
/// such as "test" is in neither option, if either option lists an unknown source, or if no source
/// is left for training.
std::vector<std::string> find_validation_sources(const Recipe& recipe);

}  // namespace tokenmill
