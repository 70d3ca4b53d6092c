#pragma once

#include <cstdint>
#include <span>

#include "base/plan_archive.h"
#include "text/regex/scanner/bimachine.h"

namespace tokenmill {

/// A Bimachine compiled to tables that consume two bytes per step. In addition to the machine's
/// classes, there is one for UTF-8 continuation bytes and one for the separator between texts.
class PairMachine {
 public:
  /// Flags for the boundary before a byte. The other bits of a byte's flags are unspecified.
  static constexpr std::uint8_t kBeginsPiece = 1;
  static constexpr std::uint8_t kEndsPiece = 2;

  /// Throws TooManyStates.
  explicit PairMachine(const Bimachine& machine);
  void transfer(PlanArchive& archive) {
    archive(class_count_, can_drop_text_, backward_, forward_);
  }

  [[nodiscard]] std::uint8_t get_continuation_class() const { return class_count_; }
  [[nodiscard]] std::uint8_t get_separator_class() const { return class_count_ + 1; }
  /// Returns true if a character can belong to no piece. Otherwise kEndsPiece is never set.
  [[nodiscard]] bool can_drop_text() const { return can_drop_text_; }

  /// Each element of `pairs` holds the classes of two consecutive text bytes. Replaces each class
  /// with that byte's flags. `scratch` must have as many elements as `pairs`.
  void compute_flags(std::span<std::uint16_t> pairs, std::uint32_t* scratch) const;

 private:
  std::uint8_t class_count_;
  bool can_drop_text_;
  // Indexed by state and two classes. The low 16 bits are the next state's row, and the high 16
  // bits are the row to use in `forward_`.
  SharedSpan<std::uint32_t> backward_;
  // Indexed by a row from `backward_` and a forward state. An entry holds the flags of two bytes,
  // and the next state in its top bits.
  SharedSpan<std::uint16_t> forward_;
};

}  // namespace tokenmill
