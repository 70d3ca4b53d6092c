#include <algorithm>

#include "tokenizer/training/alphabet.h"
#include "tokenizer/training/learners.h"
#include "tokenizer/training/pair_merger.h"
#include "tokenmill/base/cancellation.h"

namespace tokenmill::training {
namespace {

// Indexed by code point and `WordPosition` flags: the character's token id plus 1, or 0 if none.
using CharSymbolTable = std::vector<std::array<std::uint32_t, kPositionFlagCombinationCount>>;

CharSymbolTable add_alphabet(const Alphabet& alphabet, const TrainerOptions& options,
                             WordTable& tokens) {
  for (const char32_t code_point : alphabet.kept_chars) tokens.add(utf8::encode(code_point));
  // A special token of one character is in the alphabet too.
  std::u32string known_chars;
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    if (utf8::count_chars(tokens[id]) == 1) known_chars.push_back(utf8::decode_at(tokens[id], 0));
  }
  CharSymbolTable symbols(alphabet.counts.size());
  for (unsigned position_flags = 0; position_flags < kPositionFlagCombinationCount;
       ++position_flags) {
    const std::string prefix =
        (position_flags & kNotFirst) != 0 ? options.continuing_subword_prefix.value_or("") : "";
    const std::string suffix =
        (position_flags & kLast) != 0 ? options.end_of_word_suffix.value_or("") : "";
    for (const char32_t code_point : known_chars) {
      if (code_point < symbols.size() && alphabet.counts[code_point][position_flags] > 0)
        symbols[code_point][position_flags] =
            1 + tokens.add(std::string(prefix).append(utf8::encode(code_point)).append(suffix));
    }
  }
  return symbols;
}

template <class Symbol>
void add_merges(SortedWords words, const CharSymbolTable& symbols, const TrainerOptions& options,
                Progress& progress, LearnedModel& learned) {
  WordTable& tokens = learned.tokens;
  SymbolText<Symbol> text(words.entries, [&](std::string_view word, Symbol* out) {
    for_each_char(word, [&](char32_t code_point, unsigned position_flags) {
      *out = symbols[code_point][position_flags];
      out += *out != 0 ? 1 : 0;
    });
    return out;
  });
  words = {};
  check_cancelled();
  progress.total_steps = options.vocab_size;
  PairMerger<Symbol> merger(std::move(text),
                            {.initial_token_count = tokens.size(),
                             .min_frequency = options.min_frequency,
                             .max_length = options.max_token_length.value_or(SIZE_MAX),
                             .expected_merge_count = options.vocab_size - tokens.size()});
  const std::string prefix = options.continuing_subword_prefix.value_or("");
  std::string joined;
  while (tokens.size() < options.vocab_size) {
    const auto pair = merger.find_best_pair();
    if (!pair) return;
    const std::string_view right = tokens[(*pair)[1]];
    joined.assign(tokens[(*pair)[0]])
        .append(right.substr(right.starts_with(prefix) ? prefix.size() : 0));
    if (is_ambiguous_with_byte_token(joined, options)) {
      merger.skip_best_pair();
      continue;
    }
    learned.merges.push_back(*pair);
    merger.merge_best_pair(tokens.add(joined));
    progress.completed_steps = tokens.size();
    check_cancelled();
  }
}

}  // namespace

LearnedModel learn_merges(SortedWords words, const TrainerOptions& options, Progress& progress) {
  LearnedModel learned{.tokens = make_initial_vocabulary(options)};
  const CharSymbolTable symbols = add_alphabet({words.entries, options}, options, learned.tokens);
  learned.base_size = learned.tokens.size();
  if (learned.base_size >= options.vocab_size) return learned;
  // The text may contain an affix as literal characters, so different merges can produce one token.
  // Each affix therefore doubles the number of symbols that can share a token, including an initial
  // token.
  const auto count_variants = [](const auto& affix) { return affix.value_or("").empty() ? 1 : 2; };
  const std::size_t max_symbol_count =
      (std::min<std::size_t>(options.vocab_size, UINT32_MAX) + learned.base_size) *
      count_variants(options.continuing_subword_prefix) *
      count_variants(options.end_of_word_suffix);
  (max_symbol_count < UINT16_MAX
       ? add_merges<std::uint16_t>
       : add_merges<std::uint32_t>)(std::move(words), symbols, options, progress, learned);
  return learned;
}

}  // namespace tokenmill::training
