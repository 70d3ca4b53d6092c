#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/plan_archive.h"
#include "text/unicode/char_set.h"

namespace tokenmill {

/// Partitions all code points into the fewest equivalence classes such that each class is entirely
/// inside or entirely outside each of `sets`.
class Alphabet {
 public:
  explicit Alphabet(const std::vector<CharSet>& sets);
  void transfer(PlanArchive& archive) {
    archive(representatives_, run_starts_, run_classes_, table_);
  }

  /// Assigns the class of `code_point` to the space character.
  void treat_space_as(char32_t code_point) { table_[' '] = get_class(code_point); }

  [[nodiscard]] std::size_t size() const { return representatives_.size(); }
  /// Returns one member of `char_class`.
  [[nodiscard]] char32_t get_representative(std::size_t char_class) const {
    return representatives_[char_class];
  }
  /// Returns the class of `code_point`. Valid only if there are at most 256 classes.
  [[nodiscard]] std::uint8_t get_class(char32_t code_point) const {
    return code_point < kTableSize ? table_[code_point] : search_class(code_point);
  }

 private:
  // A direct lookup table covers the first two planes, which hold nearly all text, including emoji.
  static constexpr char32_t kTableSize = 0x20000;
  [[nodiscard]] std::uint8_t search_class(char32_t code_point) const;

  std::vector<char32_t> representatives_;
  // The first code point and the class of each run of consecutive code points in one class.
  std::vector<char32_t> run_starts_;
  std::vector<std::uint8_t> run_classes_;
  std::vector<std::uint8_t> table_;
};

}  // namespace tokenmill
