#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/containers/word_counter.h"

namespace tokenmill {

/// The word counts of one process, which can be serialized and then merged in another process. Each
/// counter's word ids are in order of first occurrence.
struct PartialCounts {
  [[nodiscard]] std::string serialize() const;
  /// Adds counts that `serialize` produced with the same version of tokenmill. They must come from
  /// text that follows the text already counted.
  void merge_serialized(std::string_view serialized);

  /// Named scalar counts.
  std::map<std::string, std::uint64_t> totals;
  std::vector<WordCounter> counters;
};

}  // namespace tokenmill
