#pragma once

#include <cstddef>
#include <string_view>

namespace tokenmill {

/// The half-open range [`begin`, `end`) of bytes, rows or other indices.
struct IndexRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] bool empty() const { return begin == end; }
  [[nodiscard]] std::string_view slice(std::string_view text) const {
    return text.substr(begin, size());
  }
  bool operator==(const IndexRange&) const = default;
};

}  // namespace tokenmill
