#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace tokenmill {

/// The code points from `first` to `last`, inclusive.
struct CharRange {
  char32_t first;
  char32_t last;
  auto operator<=>(const CharRange&) const = default;
};

/// A set of code points, as sorted ranges.
class CharSet {
 public:
  CharSet() = default;
  /// The ranges may overlap and come in any order.
  explicit CharSet(std::span<const CharRange> ranges);
  CharSet(std::initializer_list<CharRange> ranges) : CharSet(std::span(ranges)) {}
  static CharSet from_code_point(char32_t code_point) {
    return {CharRange{code_point, code_point}};
  }

  [[nodiscard]] bool contains(char32_t code_point) const;
  [[nodiscard]] const std::vector<CharRange>& get_ranges() const { return ranges_; }

  CharSet operator|(const CharSet& other) const;
  CharSet operator&(const CharSet& other) const { return ~(~*this | ~other); }
  CharSet operator~() const;
  bool operator==(const CharSet&) const = default;

 private:
  std::vector<CharRange> ranges_;
};

/// A CharSet with a bit per code point, for inner loops.
class CharBitmap {
 public:
  explicit CharBitmap(const CharSet& set);

  [[nodiscard]] bool contains(char32_t code_point) const {
    const std::size_t word_index = code_point / 64;
    return word_index < words_.size() && ((words_[word_index] >> (code_point % 64)) & 1) != 0;
  }

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace tokenmill
