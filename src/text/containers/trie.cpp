#include "text/containers/trie.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "text/utf8.h"

namespace tokenmill {

class Trie::Builder {
 public:
  std::vector<Node> build(std::span<Entry> entries) && {
    std::size_t total_key_bytes = 0;
    for (const Entry& entry : entries) total_key_bytes += entry.key.size();
    nodes_.reserve(total_key_bytes + (2 * kFanOut));
    nodes_.resize(kFanOut + 1);
    pending_.push_back({0, 0, entries});
    while (!pending_.empty()) {
      const Subtree subtree = pending_.back();
      pending_.pop_back();
      expand(subtree);
    }
    return std::move(nodes_);
  }

 private:
  static constexpr std::uint32_t kFanOut = 256;

  // The entries whose keys share their first `depth` bytes.
  struct Subtree {
    // The index of the subtree's root. Until `expand` adds the parent's base index, this is only
    // the byte that leads to the root.
    std::uint32_t node;
    std::size_t depth;
    std::span<Entry> entries;
  };

  // Returns the key's byte at `depth` plus 1, or 0 if the key ends before it.
  static std::uint32_t get_branch(const Entry& entry, std::size_t depth) {
    return depth < entry.key.size() ? utf8::get_byte(entry.key, depth) + 1 : 0;
  }

  // A stable sort by one byte, which is much faster than comparing whole keys.
  void sort_by_branch(std::span<Entry> entries, std::size_t depth) {
    constexpr std::size_t kMinCountingSortSize = 16;
    const auto get_entry_branch = [&](const Entry& entry) { return get_branch(entry, depth); };
    if (entries.size() < kMinCountingSortSize) {
      for (auto next = entries.begin() + 1; next < entries.end(); ++next) {
        for (auto it = next;
             it != entries.begin() && get_entry_branch(it[-1]) > get_entry_branch(*it); --it)
          std::swap(it[-1], *it);
      }
      return;
    }
    std::array<std::uint32_t, kFanOut + 2> starts{};
    for (const Entry& entry : entries) ++starts[get_entry_branch(entry) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    unsorted_.assign(entries.begin(), entries.end());
    for (const Entry& entry : unsorted_) entries[starts[get_entry_branch(entry)]++] = entry;
  }

  // Sets the value of the root of `subtree`, allocates its children and adds them to `pending_`.
  void expand(Subtree subtree) {
    auto [node, depth, remaining] = subtree;
    if (remaining.size() > 1) sort_by_branch(remaining, depth);
    const std::size_t first_child = pending_.size();
    while (!remaining.empty()) {
      const std::uint32_t branch = get_branch(remaining[0], depth);
      std::size_t branch_entry_count = 1;
      while (branch_entry_count < remaining.size() &&
             get_branch(remaining[branch_entry_count], depth) == branch)
        ++branch_entry_count;
      if (branch == 0) nodes_[node].value = remaining[branch_entry_count - 1].value;
      if (branch != 0)
        pending_.push_back({branch - 1, depth + 1, remaining.first(branch_entry_count)});
      remaining = remaining.subspan(branch_entry_count);
    }
    const std::span children = std::span(pending_).subspan(first_child);
    if (children.empty()) return;
    const std::uint32_t base = allocate_children(children);
    nodes_[node].child_base = base;
    for (Subtree& child : children) nodes_[child.node += base].parent = node;
  }

  // Returns a base index at which the slots of all `children` are free. Uses first fit over only
  // the last few hundred slots, because searching older gaps costs more than it saves.
  std::uint32_t allocate_children(std::span<const Subtree> children) {
    const auto is_free = [&](std::size_t slot) {
      return slot >= nodes_.size() || nodes_[slot].parent == kNone;
    };
    if (nodes_.size() - search_start_ > 4 * kFanOut) search_start_ = nodes_.size() - (3 * kFanOut);
    while (!is_free(search_start_)) ++search_start_;
    std::uint32_t base = search_start_ - children[0].node;
    while (!std::ranges::all_of(children,
                                [&](const Subtree& child) { return is_free(base + child.node); }))
      ++base;
    if (nodes_.size() <= base + kFanOut) nodes_.resize(base + kFanOut + 1);
    return base;
  }

  std::vector<Node> nodes_;
  std::vector<Subtree> pending_;
  std::vector<Entry> unsorted_;
  std::uint32_t search_start_ = kFanOut;
};

Trie::Trie(std::vector<Entry> entries) : nodes_(make_shared_span(Builder().build(entries))) {}

}  // namespace tokenmill
