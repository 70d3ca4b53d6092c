#include <algorithm>

#include "tokenmill/tokenizer/encoding.h"

namespace tokenmill {

IndexRange Encoding::get_sequence_range(std::size_t sequence_index) const {
  const auto entry = sequence_ranges_.find(sequence_index);
  return entry == sequence_ranges_.end() ? IndexRange{0, size_} : entry->second;
}

std::vector<std::optional<std::size_t>> Encoding::sequence_ids() const {
  std::vector<std::optional<std::size_t>> sequence_indices(size_);
  for (std::size_t sequence_index = 0; sequence_index < get_sequence_count(); ++sequence_index) {
    const IndexRange range = get_sequence_range(sequence_index);
    std::ranges::fill(std::span(sequence_indices).subspan(range.begin, range.size()),
                      sequence_index);
  }
  return sequence_indices;
}

std::optional<std::size_t> Encoding::token_to_sequence(std::size_t token_index) const {
  // As in `tokenizers`, an index equal to `size_` passes this check.
  if (token_index > size_) return std::nullopt;
  if (sequence_ranges_.empty()) return 0;
  for (const auto& [sequence_index, range] : sequence_ranges_) {
    if (range.begin <= token_index && token_index < range.end) return sequence_index;
  }
  return std::nullopt;
}

std::optional<Encoding::TokenLocation> Encoding::token_to_location(std::size_t token_index) const {
  if (token_index >= size_ || !token_to_sequence(token_index)) return std::nullopt;
  return get_locations({token_index, token_index + 1})[0];
}

std::optional<IndexRange> Encoding::word_to_tokens(std::uint32_t word_index,
                                                   std::size_t sequence_index) const {
  const IndexRange range = get_sequence_range(sequence_index);
  std::optional<IndexRange> token_range;
  std::size_t token_index = range.begin;
  for (const TokenLocation& location : get_locations(range)) {
    if (location.word_index != kNoWord && location.word_index > word_index) break;
    if (location.word_index != kNoWord && location.word_index == word_index)
      token_range = {token_range ? token_range->begin : token_index, token_index + 1};
    ++token_index;
  }
  return token_range;
}

std::optional<IndexRange> Encoding::word_to_chars(std::uint32_t word_index,
                                                  std::size_t sequence_index) const {
  const auto range = word_to_tokens(word_index, sequence_index);
  if (!range) return std::nullopt;
  const std::vector<TokenLocation> locations = get_locations(*range);
  return IndexRange{locations.front().begin, locations.back().end};
}

std::optional<std::size_t> Encoding::char_to_token(std::size_t offset,
                                                   std::size_t sequence_index) const {
  const IndexRange range = get_sequence_range(sequence_index);
  const std::vector<TokenLocation> locations = get_locations(range);
  const auto match = std::ranges::find_if(locations, [&](TokenLocation location) {
    return location.begin <= offset && offset < location.end;
  });
  return match == locations.end() ? std::nullopt
                                  : std::optional(range.begin + (match - locations.begin()));
}

}  // namespace tokenmill
