#pragma once

#include <string>

#include "config_lint/config_text.h"

namespace tokenmill {

/// Returns the text of `config`, without its byte order mark, with each field's inline comment and
/// that comment's continuation lines moved above the field, and a blank line after the field.
/// Directives for other tools stay where those tools look for them.
std::string format_comments(const ConfigText& config);

}  // namespace tokenmill
