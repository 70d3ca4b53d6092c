#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tokenmill {

std::vector<std::string_view> list_template_kinds();
/// Returns a YAML recipe template with every option and its comment. Throws UsageError if `kind` is
/// not in `list_template_kinds()`.
std::string generate_recipe_template(std::string_view kind);

}  // namespace tokenmill
