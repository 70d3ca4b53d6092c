#pragma once

#include <memory>
#include <optional>

#include "base/lazy.h"
#include "base/pool.h"
#include "tokenizer/plan/fused_steps.h"
#include "tokenizer/plan/known_pieces.h"
#include "tokenizer/plan/merging.h"
#include "tokenizer/plan/whole_chars.h"

namespace tokenmill {

class Encoder;
struct TokenSizes;

/// The immutable tables that all threads encode with. A plan must not outlive its constructor's
/// arguments, and the definition's pre-tokenizer must have steps (a custom one has none).
struct Plan {
  Plan(const Definition& definition, const Segmenter& segmenter, PlanArchive& archive);
  ~Plan();

  const Model& model;
  FusedSteps steps;
  /// Set if uncached pieces can be merged in batches. For a character-level model, `byte_merging`
  /// covers ASCII and `char_ids` the other characters.
  const Bpe* bpe = nullptr;
  std::optional<ByteMerging> byte_merging;
  std::optional<CharIds> char_ids;
  /// Lets merging start from a character's token instead of its bytes. Set if every byte has a
  /// token in `byte_merging`.
  std::optional<WholeChars> whole_chars;
  /// One table of the points between characters that no token spans, or empty if they are unknown.
  SharedSpan<SafeSplitTable> safe_splits;
  KnownPieces known_pieces;

  /// The minimum number of text bytes that each id represents, from which offsets are computed.
  Lazy<TokenSizes> token_sizes;
  /// Pooled, so that an encoder's caches stay warm from one call to the next.
  mutable Pool<Encoder> encoders;

 private:
  void prepare_merging(const Bpe& bpe_model, PlanArchive& archive);
};

}  // namespace tokenmill
