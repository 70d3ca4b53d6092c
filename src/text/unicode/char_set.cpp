#include "text/unicode/char_set.h"

#include <algorithm>

#include "text/utf8.h"

namespace tokenmill {

CharSet::CharSet(std::span<const CharRange> ranges) {
  std::vector<CharRange> sorted(ranges.begin(), ranges.end());
  std::ranges::stable_sort(sorted);
  for (const CharRange range : sorted) {
    if (!ranges_.empty() && range.first <= ranges_.back().last + 1) {
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    } else {
      ranges_.push_back(range);
    }
  }
}

bool CharSet::contains(char32_t code_point) const {
  const auto it = std::ranges::lower_bound(ranges_, code_point, {}, &CharRange::last);
  return it != ranges_.end() && it->first <= code_point;
}

CharSet CharSet::operator|(const CharSet& other) const {
  std::vector<CharRange> combined = ranges_;
  combined.append_range(other.ranges_);
  return CharSet(combined);
}

CharSet CharSet::operator~() const {
  CharSet complement;
  char32_t next = 0;
  for (const CharRange range : ranges_) {
    if (range.first > next) complement.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= utf8::kMaxCodePoint) complement.ranges_.push_back({next, utf8::kMaxCodePoint});
  return complement;
}

CharBitmap::CharBitmap(const CharSet& set) {
  if (!set.get_ranges().empty()) words_.resize((set.get_ranges().back().last / 64) + 1);
  for (const CharRange range : set.get_ranges()) {
    for (char32_t code_point = range.first; code_point <= range.last;
         code_point = (code_point | 63) + 1) {
      const char32_t last = std::min<char32_t>(range.last, code_point | 63);
      words_[code_point / 64] |=
          (UINT64_MAX << (code_point % 64)) & (UINT64_MAX >> (63 - (last % 64)));
    }
  }
}

}  // namespace tokenmill
