#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/plan_archive.h"

namespace tokenmill {

/// A double-array trie that finds the keys that are prefixes of a text, with one load per byte.
class Trie {
 public:
  struct Entry {
    std::string_view key;
    std::uint32_t value;
  };

  /// If keys are equal, the last entry takes precedence. Empty keys are ignored.
  explicit Trie(std::vector<Entry> entries = {});
  void transfer(PlanArchive& archive) { archive(nodes_); }

  /// Calls `visit(size, value)` for each key that `text` starts with, shortest first.
  template <class Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    std::uint32_t node = 0;
    for (std::size_t size = 1; size <= text.size(); ++size) {
      const std::uint32_t child =
          nodes_[node].child_base + static_cast<std::uint8_t>(text[size - 1]);
      if (nodes_[child].parent != node) return;
      node = child;
      if (nodes_[node].value != kNone) visit(size, nodes_[node].value);
    }
  }

  /// Returns the longest key that is a prefix of `text`, or an entry with an empty key if none is.
  [[nodiscard]] Entry find_longest_prefix(std::string_view text) const {
    Entry longest{};
    for_each_prefix(text, [&](std::size_t size, std::uint32_t value) {
      longest = {text.substr(0, size), value};
    });
    return longest;
  }

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  struct Node {
    // The child for a byte is the node at `child_base` plus that byte, if its `parent` is this
    // node.
    std::uint32_t child_base = 0;
    std::uint32_t parent = kNone;
    std::uint32_t value = kNone;
  };

  class Builder;

  SharedSpan<Node> nodes_;
};

}  // namespace tokenmill
