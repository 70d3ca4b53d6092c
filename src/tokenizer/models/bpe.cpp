#include "tokenizer/models/bpe.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>

#include "base/random.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// A piece's tokens as a linked list, with a heap of candidate merges.
class WordMerger {
 public:
  WordMerger(const Merges& merges, std::span<Token> tokens)
      : merges_(merges), tokens_(tokens), links_(tokens.size()) {
    for (std::uint32_t index = 0; index < tokens.size(); ++index)
      links_[index] = {index - 1, index + 1};
    for (std::uint32_t index = 0; index < tokens.size(); ++index) push_candidate(index);
  }

  // Moves the merged tokens to the front of `tokens_`, and returns their count.
  std::size_t merge(Bpe::MergeOptions options) {
    std::vector<std::uint64_t> skipped_candidates;
    Random* rng = options.dropout > 0 ? &get_thread_rng() : nullptr;
    for (std::size_t token_count = tokens_.size();
         token_count > options.min_token_count && !candidates_.empty();) {
      const std::uint64_t best = candidates_.top();
      candidates_.pop();
      const auto index = static_cast<std::uint32_t>(best);
      const bool is_stale = links_[index].rank != best >> 32;
      if (is_stale && options.retry_policy != Bpe::RetryPolicy::kAfterCandidate) continue;
      if (rng != nullptr && rng->next_double() < options.dropout) {
        if (options.retry_policy != Bpe::RetryPolicy::kNever) skipped_candidates.push_back(best);
        continue;
      }
      for (; !skipped_candidates.empty(); skipped_candidates.pop_back())
        candidates_.push(skipped_candidates.back());
      if (is_stale) continue;
      merge_with_next(index);
      --token_count;
    }
    std::size_t result_count = 0;
    for (std::size_t index = 0; index < tokens_.size(); index = links_[index].next)
      tokens_[result_count++] = tokens_[index];
    return result_count;
  }

 private:
  struct Link {
    std::uint32_t previous;
    std::uint32_t next;
    // The rank of merging this token with the next. A candidate with a different rank is stale.
    std::uint32_t rank = Merges::kNoRank;
  };

  void push_candidate(std::uint32_t index) {
    Link& link = links_[index];
    link.rank = link.next < tokens_.size()
                    ? merges_.find_rank(Merges::Pair{tokens_[index].id, tokens_[link.next].id})
                    : Merges::kNoRank;
    if (link.rank != Merges::kNoRank) candidates_.push((std::uint64_t{link.rank} << 32) | index);
  }

  void merge_with_next(std::uint32_t index) {
    Link& link = links_[index];
    tokens_[index].id = merges_.get_result(link.rank);
    tokens_[index].offsets.end = tokens_[link.next].offsets.end;
    links_[link.next].rank = Merges::kNoRank;
    link.next = links_[link.next].next;
    if (link.next < tokens_.size()) links_[link.next].previous = index;
    if (index > 0) push_candidate(link.previous);
    push_candidate(index);
  }

  const Merges& merges_;
  std::span<Token> tokens_;
  std::vector<Link> links_;
  // Each candidate has its rank in the high 32 bits and its left token's index in the low 32 bits.
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> candidates_;
};

}  // namespace

std::string_view Bpe::get_min_source_text(TokenId id) const {
  std::string_view token = vocabulary_.find_token(id).value_or("");

  if (token == options_.unk_token || (options_.byte_fallback && has_affixes())) return {};
  // A byte token covers one byte of input, so any one-byte text has the correct size.
  if (options_.byte_fallback && models::ByteTokens::parse_byte(token)) return "?";
  if (token.starts_with(prefix_)) token.remove_prefix(prefix_.size());
  if (token.ends_with(suffix_)) token.remove_suffix(suffix_.size());
  return token;
}

void Bpe::append_initial_tokens(std::string_view piece, std::vector<Token>& tokens) const {
  // As in `tokenizers`, offsets are sums of token sizes, so a character that produces no token does
  // not advance them.
  std::size_t offset = 0;
  const auto add_token = [&](TokenId id, std::size_t size) {
    tokens.push_back({.id = id, .offsets = {offset, offset + size}});
    offset += size;
  };
  std::size_t unknown_size = 0;
  const auto flush_unknown = [&] {
    if (unknown_size == 0 || !options_.unk_token) return;
    add_token(models::get_unknown_id(vocabulary_, *options_.unk_token),
              std::exchange(unknown_size, 0));
  };

  std::string affixed;

  for (std::size_t input_offset = 0; input_offset < piece.size();) {
    std::size_t size = utf8::get_char_size(piece[input_offset]);
    if (!user_symbols_.empty())
      size =
          std::max(size, symbol_trie_.find_longest_prefix(piece.substr(input_offset)).key.size());
    std::string_view text = piece.substr(input_offset, size);
    if (has_affixes()) {
      affixed.assign(input_offset > 0 ? prefix_ : "")
          .append(text)
          .append(input_offset + size == piece.size() ? suffix_ : "");
      text = affixed;
    }
    input_offset += size;
    if (const auto id = vocabulary_.find_id(text)) {
      flush_unknown();
      add_token(*id, size);
    } else if (byte_tokens_.can_encode(text)) {
      for (const std::uint8_t byte : utf8::as_bytes(text))
        add_token(*byte_tokens_.find_id(byte), 1);
    } else {
      if (!options_.fuse_unk) flush_unknown();
      unknown_size += size;
    }
  }
  flush_unknown();
}

void Bpe::merge(std::vector<Token>& tokens, std::size_t first_token_index,
                MergeOptions merge_options) const {
  if (tokens.size() - first_token_index >= UINT32_MAX)
    throw DataError("a word has over 4 billion characters");
  WordMerger merger(merges_, std::span(tokens).subspan(first_token_index));
  tokens.resize(first_token_index + merger.merge(merge_options));
}

void Bpe::tokenize(std::string_view piece, std::vector<Token>& tokens) const {
  if (piece.empty()) return;
  if (options_.ignore_merges && is_deterministic()) {
    if (const auto id = vocabulary_.find_id(piece)) {
      return tokens.push_back({.id = *id, .offsets = {0, piece.size()}});
    }
  }
  const std::size_t first_token_index = tokens.size();
  append_initial_tokens(piece, tokens);
  merge(tokens, first_token_index);
}

}  // namespace tokenmill
