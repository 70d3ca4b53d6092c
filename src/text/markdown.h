#pragma once

#include <algorithm>
#include <string>
#include <string_view>

/// Escapes text for a cell of a Markdown table, so that it is not interpreted as markup.
namespace tokenmill::markdown {

inline std::string escape_text(std::string_view text) {
  std::string cell;
  for (const char byte : text) {
    if (std::string_view("\\`*_[]<>|&~$").contains(byte)) cell += '\\';
    byte == '\n' ? cell += "<br>" : cell += byte;
  }
  return cell;
}

inline std::string format_code(std::string_view text) {
  if (text.find_first_of("`|\n") != std::string_view::npos) return escape_text(text);
  return text.empty() ? "" : "`" + std::string(text) + "`";
}

}  // namespace tokenmill::markdown
