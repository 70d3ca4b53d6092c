#pragma once

#include <array>
#include <vector>

#include "text/containers/word_table.h"
#include "tokenizer/training/symbol_text.h"
#include "tokenizer/training/trainer_options.h"

namespace tokenmill::training {

/// The characters of a corpus.
struct Alphabet {
  Alphabet(std::span<const CountedWord> words, const TrainerOptions& options);

  /// Occurrence counts, indexed by code point and then by `WordPosition` flags.
  std::vector<std::array<std::uint64_t, kPositionFlagCombinationCount>> counts;
  /// The characters that get a token, in code point order. The initial alphabet has priority and
  /// then the most frequent, up to `limit_alphabet`. Ties go to the lower code point.
  std::u32string kept_chars;
};

/// Returns true if `options` reserves byte tokens and `token` has their form, like "<0x41>", so
/// that it would decode as a byte.
bool is_ambiguous_with_byte_token(std::string_view token, const TrainerOptions& options);

/// Returns a vocabulary of the special and reserved tokens of `options`.
WordTable make_initial_vocabulary(const TrainerOptions& options);

}  // namespace tokenmill::training
