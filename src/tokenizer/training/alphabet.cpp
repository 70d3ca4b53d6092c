#include "tokenizer/training/alphabet.h"

#include <algorithm>
#include <numeric>

#include "tokenizer/models/models.h"

namespace tokenmill::training {

Alphabet::Alphabet(std::span<const CountedWord> words, const TrainerOptions& options) {
  const auto get_or_add_counts = [&](char32_t code_point) -> auto& {
    if (code_point >= counts.size()) counts.resize(code_point + 1);
    return counts[code_point];
  };
  for (const CountedWord& word : words) {
    for_each_char(word.token, [&](char32_t code_point, unsigned position_flags) {
      get_or_add_counts(code_point)[position_flags] += word.count;
    });
  }
  const std::u32string initial = utf8::decode(options.initial_alphabet);
  for (const char32_t code_point : initial) get_or_add_counts(code_point);
  std::vector<std::uint64_t> totals(counts.size());
  std::ranges::transform(counts, totals.begin(), [](const auto& position_counts) {
    return std::reduce(position_counts.begin(), position_counts.end());
  });
  for (const char32_t code_point : initial) totals[code_point] = UINT64_MAX;
  for (char32_t code_point = 0; code_point < totals.size(); ++code_point) {
    if (totals[code_point] > 0) kept_chars.push_back(code_point);
  }
  std::ranges::stable_sort(kept_chars, std::greater(),
                           [&](char32_t code_point) { return totals[code_point]; });
  kept_chars.resize(std::min(kept_chars.size(), options.limit_alphabet.value_or(SIZE_MAX)));
  std::ranges::sort(kept_chars);
}

bool is_ambiguous_with_byte_token(std::string_view token, const TrainerOptions& options) {
  return !options.byte_fallback_tokens.empty() && models::ByteTokens::parse_byte(token);
}

WordTable make_initial_vocabulary(const TrainerOptions& options) {
  WordTable tokens;
  for (const AddedToken& token : options.special_tokens) tokens.add(token.content);
  for (const std::string& token : options.byte_fallback_tokens) tokens.add(token);
  return tokens;
}

}  // namespace tokenmill::training
