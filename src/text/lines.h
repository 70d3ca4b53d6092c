#pragma once

#include <cstdint>
#include <string_view>

#include "simd/kernels.h"

namespace tokenmill {

/// Calls `visit(line, line_index)` for each line, without its LF, and returns the number of LFs.
/// Only LF terminates a line.
template <class Visit>
std::uint64_t for_each_line(std::string_view bytes, const Visit& visit) {
  std::uint64_t line_index = 0;
  for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; ++line_index) {
    visit(bytes.substr(0, end), line_index);
    bytes.remove_prefix(end + 1);
  }
  if (!bytes.empty()) visit(bytes, line_index);
  return line_index;
}

inline std::uint64_t count_newlines(std::string_view bytes) {
  return simd::measure_lines(bytes, SIZE_MAX).line_count;
}

/// Returns the offset just past the last LF, or 0 if there is none.
inline std::size_t find_complete_lines_end(std::string_view bytes) { return bytes.rfind('\n') + 1; }

inline std::string_view strip_trailing_cr(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

inline bool is_blank(std::string_view line) {
  return line.find_first_not_of(" \t\r") == std::string_view::npos;
}

}  // namespace tokenmill
