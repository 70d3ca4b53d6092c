#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/yaml/yaml_error.h"

/// Documented configs: any YAML file in which each field has a comment above it, no inline comment,
/// and a blank line after it. Here a field is a key of a block mapping outside any list. The
/// parameter `name` identifies `text` in messages.
namespace tokenmill {

/// Returns a message for each violation, ordered by line and then by rule.
std::vector<std::string> lint_config(std::string_view text, const std::string& name);

/// Moves inline comments above their fields and adds blank lines. Preserves comments and values.
std::string fix_config(std::string_view text, const std::string& name);

/// Returns a Markdown page of the fields, with their values and comments.
std::string document_config(std::string_view text, const std::string& name);

}  // namespace tokenmill
