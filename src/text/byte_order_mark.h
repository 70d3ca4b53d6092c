#pragma once

#include <fmt/format.h>

#include <string_view>

#include "tokenmill/base/error.h"

namespace tokenmill {

/// Returns the size of the UTF-8 byte order mark in `prefix`, the first bytes of a file, or 0 if
/// there is none. Throws DataError if `prefix` starts with the byte order mark of UTF-16 or
/// UTF-32, or looks like ASCII text in UTF-16LE or UTF-32LE.
inline std::size_t get_byte_order_mark_size(std::string_view prefix, std::string_view file_name) {
  constexpr std::string_view kUtf32BigEndianMark("\0\0\xFE\xFF", 4);
  // ASCII text in UTF-16LE without a byte order mark has a zero in every second byte.
  const bool is_wide_ascii =
      prefix.size() >= 6 && prefix[1] == 0 && prefix[3] == 0 && prefix[5] == 0;
  if (prefix.starts_with("\xFF\xFE") || prefix.starts_with("\xFE\xFF") ||
      prefix.starts_with(kUtf32BigEndianMark) || is_wide_ascii) {
    throw DataError(fmt::format("{}:1: the file is UTF-16 or UTF-32; save it as UTF-8", file_name));
  }
  return prefix.starts_with("\xEF\xBB\xBF") ? 3 : 0;
}

}  // namespace tokenmill
