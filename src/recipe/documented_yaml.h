#pragma once

#include <string>

#include "tokenmill/recipe/recipe.h"

namespace tokenmill {

/// Serializes `recipe` as YAML, with a comment for each key. Omits options at their defaults unless
/// `includes_defaults` is true.
std::string to_documented_yaml(const Recipe& recipe, bool includes_defaults);

}  // namespace tokenmill
