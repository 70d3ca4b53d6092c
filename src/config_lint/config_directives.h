#pragma once

#include <string_view>

/// Comments that instruct another tool, such as a linter or a secret scanner. `comment` starts at
/// its `#`.
namespace tokenmill {

/// Whether `comment` is a directive, which must stay on its line.
bool is_directive(std::string_view comment);

/// Whether `comment`, on a line of its own, is a directive that applies to the next line.
bool is_next_line_directive(std::string_view comment);

}  // namespace tokenmill
