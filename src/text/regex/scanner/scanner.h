#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "simd/kernels.h"
#include "text/regex/scanner/alphabet.h"
#include "text/regex/scanner/pair_machine.h"
#include "text/regex/scanner/safe_split_table.h"
#include "text/regex/split_rule.h"
#include "tokenmill/base/buffer.h"

namespace tokenmill {

/// The pieces (substrings) into which a Scanner split its input, and the scanner's working memory.
/// Reuse one instance between calls.
class Pieces {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The begin and end offsets of the pieces. Both arrays are padded with valid text offsets.
  [[nodiscard]] const std::uint32_t* get_begins() const { return begins_.data(); }
  [[nodiscard]] const std::uint32_t* get_ends() const {
    return ends_.empty() ? begins_.data() + 1 : ends_.data();
  }
  /// Returns true if a piece starts at `offset` only because of a SafeSplitTable.
  [[nodiscard]] bool is_safe_split(std::size_t offset) const {
    return is_contiguous() && (get_flags()[offset] & kAtSafeSplit) != 0;
  }
  /// Returns true if no text is dropped between pieces.
  [[nodiscard]] bool is_contiguous() const { return ends_.empty(); }
  /// Returns true if the split rules start a piece at `offset`. Requires `is_contiguous()`.
  [[nodiscard]] bool is_word_start(std::size_t offset) const {
    return (get_flags()[offset] & (kBeginsPiece | kAtSafeSplit)) == kBeginsPiece;
  }

 private:
  friend class Scanner;
  static constexpr std::uint8_t kBeginsPiece = PairMachine::kBeginsPiece;
  // Reuses the bit of kEndsPiece. Safe splits are applied only by a scanner that drops no text, and
  // such a scanner never sets kEndsPiece.
  static constexpr std::uint8_t kAtSafeSplit = PairMachine::kEndsPiece;

  [[nodiscard]] std::uint8_t* get_flags() { return reinterpret_cast<std::uint8_t*>(pairs_.data()); }
  [[nodiscard]] const std::uint8_t* get_flags() const {
    return reinterpret_cast<const std::uint8_t*>(pairs_.data());
  }

  std::size_t size_ = 0;
  Buffer<std::uint32_t> begins_;
  Buffer<std::uint32_t> ends_;
  // The offset and the code point of each non-ASCII character. A separator is listed too, with code
  // point 0.
  Buffer<std::uint32_t> lead_offsets_;
  Buffer<char32_t> chars_;
  // The class of each text byte, two per element. The scan replaces each class with the byte's
  // flags.
  Buffer<std::uint16_t> pairs_;
  Buffer<std::uint32_t> scratch_;
};

/// Applies a sequence of split rules in linear time, with no data-dependent branches.
class Scanner {
 public:
  /// The byte that terminates each text, so that one call can scan many texts. This byte forms its
  /// own piece, and never occurs in UTF-8.
  static constexpr char kSeparator = '\xFF';

  /// Creates a scanner that leaves each text in one piece.
  Scanner() : Scanner(Alphabet({}), Bimachine::create_identity(1)) {}
  struct Rule {
    RegexNode pattern;
    DelimiterPolicy delimiter_policy;
  };
  /// Returns nullopt if a pattern can match the empty string or needs too many states. The rules
  /// treat each space in the text as the character `space`.
  static std::optional<Scanner> compile(std::span<const Rule> rules, char32_t space = ' ');
  void transfer(PlanArchive& archive) {
    archive(alphabet_, ascii_classes_, machine_, can_split_table_);
  }

  /// `texts` must be under 4 GiB, end with kSeparator, and be followed by simd::kPadding bytes. If
  /// `safe_splits` is not null and the rules drop no text, pieces are also split at the table's
  /// safe split points.
  void scan(std::string_view texts, const SafeSplitTable* safe_splits, Pieces& pieces) const;

  /// Returns true if splitting a text between `before` and `after` never changes its pieces.
  [[nodiscard]] bool can_split(char32_t before, char32_t after) const {
    return can_split_table_[(alphabet_.get_class(before) * alphabet_.size()) +
                            alphabet_.get_class(after)] != 0;
  }

 private:
  Scanner(Alphabet alphabet, const Bimachine& machine);
  void classify(std::string_view texts, Pieces& pieces) const;
  static void apply_safe_splits(std::string_view texts, const SafeSplitTable& safe_splits,
                                Pieces& pieces);

  Alphabet alphabet_;
  simd::AsciiTable ascii_classes_{};
  PairMachine machine_;
  std::vector<std::uint8_t> can_split_table_;
};

}  // namespace tokenmill
