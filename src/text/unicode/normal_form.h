#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/unicode/char_finder.h"
#include "tokenmill/text/normalized_string.h"

namespace tokenmill {

/// A Unicode normal form, as of Unicode 9. Characters that were added in later versions are left
/// unchanged, as in `tokenizers`.
class NormalForm {
 public:
  enum class Kind : std::uint8_t { kNfc, kNfd, kNfkc, kNfkd };
  static const NormalForm& get(Kind kind);

  /// Normalizes `target`. Text that is already normalized is scanned once and not copied.
  void apply(NormalizedString& target) const;

  /// Returns true if normalization leaves `code_point` unchanged, and never composes or reorders
  /// the text before `code_point` with the text from `code_point` on.
  [[nodiscard]] bool is_stable(char32_t code_point) const {
    return !unstable_.contains(code_point);
  }

 private:
  explicit NormalForm(Kind kind);
  [[nodiscard]] bool can_change(char32_t code_point) const;
  [[nodiscard]] IndexRange find_unnormalized_candidate(std::string_view text,
                                                       std::size_t offset) const;
  void decompose(std::string_view text, std::vector<Rewrite::Change>& chars) const;

  bool is_composed_;
  bool is_compatibility_;
  // The characters that this form changes even without neighbors.
  CharBitmap changed_;
  // The characters for which `is_stable` is false.
  CharFinder unstable_;
};

}  // namespace tokenmill
