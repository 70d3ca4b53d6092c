#include "tokenizer/formats/formats.h"

#include <algorithm>
#include <array>

#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "tokenmill/tokenizer/definition.h"

namespace tokenmill::formats {
namespace {

// Wherever a token is produced, the merges inside it run in the same order as for the token alone.
// So a token needs at most one rule, the last of those merges. Returns the offset in `token` at
// which that rule's two halves meet, or nullopt if merging cannot produce `token`.
std::optional<std::size_t> find_last_merge_offset(
    std::string_view token, const Vocabulary& tokens,
    const std::function<double(TokenId)>& get_priority) {
  constexpr std::size_t kMaxTokenBytes = 4096;
  if (token.size() > kMaxTokenBytes)
    throw DataError("a token is over 4096 bytes long: " + quote(token));
  std::vector<std::size_t> symbol_offsets;
  for (std::size_t offset = 0; offset < token.size(); offset += utf8::get_char_size(token[offset]))
    symbol_offsets.push_back(offset);
  symbol_offsets.push_back(token.size());
  // The priority of merging a symbol with the next: nullopt, which compares lowest, if they form no
  // token.
  const auto get_pair_priority = [&](std::size_t symbol_index) -> std::optional<double> {
    const auto id = tokens.find_id(
        token.substr(symbol_offsets[symbol_index],
                     symbol_offsets[symbol_index + 2] - symbol_offsets[symbol_index]));
    return id ? std::optional(get_priority(*id)) : std::nullopt;
  };
  std::vector<std::optional<double>> priorities;
  for (std::size_t symbol_index = 0; symbol_index + 2 < symbol_offsets.size(); ++symbol_index)
    priorities.push_back(get_pair_priority(symbol_index));
  while (priorities.size() > 1) {
    const std::ptrdiff_t symbol_index = std::ranges::max_element(priorities) - priorities.begin();
    if (!priorities[symbol_index]) return std::nullopt;
    symbol_offsets.erase(symbol_offsets.begin() + symbol_index + 1);
    priorities.erase(priorities.begin() + symbol_index);
    if (symbol_index > 0) priorities[symbol_index - 1] = get_pair_priority(symbol_index - 1);
    if (symbol_index < std::ssize(priorities))
      priorities[symbol_index] = get_pair_priority(symbol_index);
  }
  return priorities.empty() ? std::nullopt : std::optional(symbol_offsets[1]);
}

}  // namespace

void write_merges(const Vocabulary& tokens, const std::function<double(TokenId)>& get_priority,
                  JsonWriter& out, MergeRules merge_rules) {
  // At equal priority the leftmost pair merges first, so the token at the start of a run of
  // repeated characters keeps growing. Sorting longer tokens first reproduces that order.
  std::vector<Vocabulary::Entry> entries = tokens.get_entries();
  std::ranges::stable_sort(entries, std::greater(), [&](const Vocabulary::Entry& entry) {
    return std::pair(get_priority(entry.id), entry.token.size());
  });
  out.array([&] {
    for (const auto [token, id] : entries) {
      const auto write_rule = [&, token_text = token](std::size_t offset) {
        const std::array halves{token_text.substr(0, offset), token_text.substr(offset)};
        if (tokens.find_id(halves[0]) && tokens.find_id(halves[1])) out.value(halves);
      };
      if (merge_rules == MergeRules::kAll) {
        for (std::size_t offset = 1; offset < token.size(); ++offset) write_rule(offset);
      } else if (const auto merge_offset = find_last_merge_offset(token, tokens, get_priority)) {
        write_rule(*merge_offset);
      }
    }
  });
}

void write_special_tokens(std::span<const Vocabulary::Entry> tokens, JsonWriter& out) {
  out.array([&] {
    for (const auto [token, id] : tokens) {
      out.value(AddedToken{
          .content = std::string(token), .normalized = false, .special = true, .id = id});
    }
  });
}

}  // namespace tokenmill::formats
