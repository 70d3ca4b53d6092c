#pragma once

#include <string>

/// Documentation that is generated from the declarations of the recipe options.
namespace tokenmill {

/// Returns JSON that maps a section and an option name to its `doc`, `default` and `choices`.
std::string describe_options();
/// Returns the JSON Schema of a recipe, for editors.
std::string generate_recipe_schema();
/// Returns the option reference as a Markdown page.
std::string generate_recipe_reference();
/// Returns the loader's options as a Markdown page, and its keyword arguments as a docstring.
std::string generate_loader_reference();
std::string describe_loader_options();

}  // namespace tokenmill
