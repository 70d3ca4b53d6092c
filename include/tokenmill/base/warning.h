#pragma once

#include <functional>
#include <string>

namespace tokenmill {

/// Receives a one-line message about a result that is valid, but may not be what the caller
/// expects, such as skipped rows or unread files.
using WarningHandler = std::function<void(const std::string& message)>;

/// The default handler. Writes "warning: " and `message` to standard error.
void print_warning(const std::string& message);

}  // namespace tokenmill
