#include "text/regex/scanner/alphabet.h"

#include <algorithm>
#include <string>

#include "text/utf8.h"

namespace tokenmill {

Alphabet::Alphabet(const std::vector<CharSet>& sets) : table_(kTableSize) {
  // Each code point at which membership in a set changes, with the set_index of that set.
  std::vector<std::pair<char32_t, std::size_t>> boundaries;
  for (std::size_t set_index = 0; set_index < sets.size(); ++set_index) {
    for (const CharRange range : sets[set_index].get_ranges()) {
      boundaries.emplace_back(range.first, set_index);
      boundaries.emplace_back(range.last + 1, set_index);
    }
  }
  std::ranges::stable_sort(boundaries);

  std::map<std::string, std::size_t> classes;
  std::string membership(sets.size(), 0);
  auto boundary = boundaries.begin();
  for (char32_t start = 0; start <= utf8::kMaxCodePoint;) {
    for (; boundary != boundaries.end() && boundary->first == start; ++boundary)
      membership[boundary->second] ^= 1;
    const auto [entry, is_new] = classes.try_emplace(membership, classes.size());
    if (is_new) representatives_.push_back(start);
    const char32_t end = boundary == boundaries.end() ? utf8::kMaxCodePoint + 1 : boundary->first;
    run_starts_.push_back(start);
    run_classes_.push_back(entry->second);
    std::fill(table_.begin() + std::min(start, kTableSize),
              table_.begin() + std::min(end, kTableSize), run_classes_.back());
    start = end;
  }
}

std::uint8_t Alphabet::search_class(char32_t code_point) const {
  return run_classes_[std::ranges::upper_bound(run_starts_, code_point) - run_starts_.begin() - 1];
}

}  // namespace tokenmill
