#pragma once

#include <string>

#include "tokenmill/base/error.h"
#include "tokenmill/recipe/recipe.h"

namespace tokenmill {

/// Returns `function()`. Rethrows an OptionError as a UsageError with the location of that option
/// in the recipe. `prefix` is the key path of the option's section, such as "fields.text.".
auto add_error_location(const Recipe& recipe, const std::string& prefix, const auto& function) {
  try {
    return function();
  } catch (const OptionError& error) {
    recipe.fail(prefix + error.option, error.what());
  }
}

}  // namespace tokenmill
