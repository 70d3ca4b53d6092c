#include "tokenmill/translation/vocab.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>

#include "text/containers/word_table.h"
#include "tokenmill/base/error.h"

namespace tokenmill::translation {
namespace {

using Entry = TokenCounts::Entry;

// Unique tokens, in id order.
struct TokenList {
  void add(std::string_view token) {
    if (!token.empty() && present.emplace(token).second) tokens.emplace_back(token);
  }

  std::vector<std::string> tokens;
  ankerl::unordered_dense::set<std::string> present;
};

// The order of OpenNMT-py 2: `specials`, then up to `max_size` tokens by descending count, with
// ties in byte order.
void fill_by_count(std::vector<const Entry*> entries, const std::vector<std::string>& specials,
                   std::uint64_t max_size, TokenList& list) {
  for (const std::string& special : specials) list.add(special);
  const auto by_count = [](const Entry* left, const Entry* right) {
    return std::tie(right->count, left->token) < std::tie(left->count, right->token);
  };
  if (max_size < entries.size() && max_size + specials.size() < entries.size()) {
    std::ranges::nth_element(entries, entries.begin() + max_size + specials.size(), by_count);
    entries.resize(max_size + specials.size());
  }
  std::ranges::sort(entries, by_count);
  const std::size_t special_count = list.tokens.size();
  for (const Entry* entry : entries) {
    if (list.tokens.size() - special_count < max_size) list.add(entry->token);
  }
}

// The order of OpenNMT-py 3: the `specials` that `entries` lacks, then `entries` in order, up to
// `max_size` tokens in total.
void fill_in_file_order(const std::vector<const Entry*>& entries,
                        const std::vector<std::string>& specials, std::uint64_t max_size,
                        TokenList& list) {
  // A special token whose entry is beyond `max_size` counts as absent, and is prepended. Each
  // prepended token pushes another entry beyond `max_size`, so iterate to a fixed point.
  for (std::size_t prepended_count = 0;; prepended_count = list.tokens.size()) {
    const std::span kept = std::span(entries).first(std::min<std::uint64_t>(
        entries.size(), max_size - std::min<std::uint64_t>(max_size, prepended_count)));
    const auto has_token = [&](std::string_view token) {
      return std::ranges::contains(kept, token, &Entry::token);
    };
    list = {};
    for (const std::string& special : specials) {
      // "<0x0A>" is the byte-fallback token for LF, and "Ċ" is the byte-level token for LF.
      const bool has_newline_token =
          special == "｟newline｠" && (has_token("<0x0A>") || has_token("Ċ"));
      if (!has_newline_token && !has_token(special)) list.add(special);
    }
    if (list.tokens.size() == prepended_count) break;
  }
  for (const Entry* entry : entries) {
    if (list.tokens.size() < max_size) list.add(entry->token);
  }
}

std::shared_ptr<const WordTable> build_word_table(std::span<const std::string> tokens) {
  if (tokens.empty() || tokens.size() > Vocab::kMaxTokenCount)
    throw DataError(
        fmt::format("a vocabulary must have from 1 to 16 million tokens, got {}", tokens.size()));
  auto table = std::make_shared<WordTable>(tokens.size());
  std::vector<std::uint32_t> ids(tokens.size());
  table->add(std::vector<std::string_view>(tokens.begin(), tokens.end()), ids.data());
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    if (ids[id] != id)
      throw DataError(fmt::format("the vocabulary has the token {} twice", quote(tokens[id])));
  }
  return table;
}

}  // namespace

Vocab::Vocab(std::span<const std::string> tokens, std::string_view unknown_token)
    : table_(build_word_table(tokens)), unknown_id_(find(unknown_token).value_or(0)) {}

Vocab Vocab::build(const TokenCounts& counts, const std::vector<std::string>& specials,
                   VocabLimits limits, Profile profile) {
  if (limits.size_multiple == 0 || limits.size_multiple > kMaxTokenCount)
    throw UsageError(fmt::format("vocab_size_multiple must be from 1 to 16 million, got {}",
                                 limits.size_multiple));
  const bool is_v2 = profile == Profile::kV2;
  std::vector<const Entry*> frequent_entries;
  for (const Entry& entry : counts.entries) {
    if (entry.count >= std::max<std::uint64_t>(limits.min_frequency, is_v2 ? 1 : 0))
      frequent_entries.push_back(&entry);
  }
  TokenList list;
  is_v2 ? fill_by_count(std::move(frequent_entries), specials, limits.max_size, list)
        : fill_in_file_order(frequent_entries, specials, limits.max_size, list);
  for (std::size_t padding_index = 0; list.tokens.size() % limits.size_multiple != 0;
       ++padding_index)
    list.add(fmt::format("{}{}", kPaddingTokenPrefix, padding_index));
  return {list.tokens, specials.at(0)};
}

std::size_t Vocab::size() const { return table_->size(); }

std::optional<TokenId> Vocab::find(std::string_view word) const {
  TokenId id = 0;
  table_->find({&word, 1}, UINT32_MAX, &id);
  return id == UINT32_MAX ? std::nullopt : std::optional(id);
}

void Vocab::get_ids(std::span<const std::string_view> words, TokenId* out) const {
  table_->find(words, unknown_id_, out);
}

std::string_view Vocab::get_token(TokenId id) const {
  if (id >= size())
    throw std::out_of_range(fmt::format("no id {} in a vocabulary of {} tokens", id, size()));
  return (*table_)[id];
}

std::vector<std::string_view> Vocab::get_tokens() const {
  std::vector<std::string_view> tokens(size());
  for (TokenId id = 0; id < tokens.size(); ++id) tokens[id] = get_token(id);
  return tokens;
}

Buffer<std::int64_t> Vocab::map_ids_to(const Vocab& other) const {
  Buffer<std::int64_t> ids;
  for (const std::string_view token : get_tokens()) {
    const auto id = other.find(token);
    ids.push_back(id ? std::int64_t{*id} : -1);
  }
  return ids;
}

}  // namespace tokenmill::translation
