#pragma once

#include <memory>
#include <optional>

#include "text/regex/scanner/scanner.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/pre_tokenizers/steps.h"
#include "tokenmill/tokenizer/definition.h"

namespace tokenmill {

/// A definition's normalizer and pre-tokenizer, grouped by how each step runs. Steps that cannot be
/// fused into the scanner run unfused, before or after it. The pre-tokenizer must have steps.
struct FusedSteps {
  FusedSteps(const Definition& definition, const Segmenter& segmenter,
             PlanArchive& archive = PlanArchive::get_disabled());

  /// Returns true if a space must be prepended to `segment` for the scanner.
  [[nodiscard]] bool needs_prefix(const NormalizedString& segment) const {
    return prefix != nullptr && prefix->is_needed(segment) && !segment.get_text().starts_with(' ');
  }
  /// Returns true if `trailing` is exactly one step, of type `Kind`.
  template <class Kind>
  [[nodiscard]] bool has_only_trailing() const {
    return trailing.size() == 1 && dynamic_cast<const Kind*>(trailing[0].get()) != nullptr;
  }

  /// See `Tokenizer::find_split_offset`.
  [[nodiscard]] std::optional<std::size_t> find_split_offset(std::string_view text,
                                                             std::size_t from) const;
  /// Returns the first offset at or after `from` where the scanner can split `segment`, or else the
  /// size of `segment`. `from` must not be 0.
  [[nodiscard]] std::size_t find_scanner_split(std::string_view segment, std::size_t from) const;

  const Segmenter& segmenter;
  /// The definition's normalizer, without a final step that replaces spaces by a marker if that
  /// step can be deferred. A deferred step becomes the first pre-tokenizer step.
  std::shared_ptr<const Normalizer> normalizer;
  /// The steps that run on each text before the scanner.
  PreTokenizer::Steps leading;
  /// The step that prepends a space to a segment before the scanner, or null if there is none.
  std::shared_ptr<const PrefixStep> prefix;
  /// Set if a step needs offsets to tell whether a segment starts the text.
  bool tracks_offsets = false;

  /// The character that the model receives for a space. The text keeps its spaces, which are
  /// shorter, and the scanner matches them as this character.
  char32_t space = ' ';
  Scanner scanner;
  /// If false, each segment is one word, however the scanner splits it.
  bool scanner_finds_words = false;

  /// The steps that run on each of the scanner's pieces when it misses the caches.
  PreTokenizer::Steps trailing;
  /// Set if `trailing` is Metaspace's steps. For an ordinary word these only prepend `marker`:
  /// either as the replacement of a leading space, or to every word.
  struct SpaceMarking {
    std::string marker;
    bool marks_every_word;
  };
  std::optional<SpaceMarking> space_marking;
};

}  // namespace tokenmill
