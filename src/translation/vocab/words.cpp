#include "tokenmill/translation/words.h"

#include <bit>
#include <utility>

#include "simd/kernels.h"
#include "text/unicode/whitespace.h"

namespace tokenmill::translation {

void split_words(std::string_view text, Words& out) {
  // The state that one 64-byte block passes to the next: the start of an unfinished word, and a
  // mask of the remaining bytes of a multi-byte whitespace character.
  const char* word_start = nullptr;
  std::uint64_t carried_spaces = 0;
  for (std::size_t offset = 0; offset <= text.size(); offset += 64) {
    const std::string_view rest = text.substr(offset);
    auto [spaces, non_ascii_candidates] = simd::find_spaces(rest);
    spaces |= std::exchange(carried_spaces, 0) |
              (rest.size() < 64 ? ~std::uint64_t{0} << rest.size() : 0);
    for (; non_ascii_candidates != 0; non_ascii_candidates &= non_ascii_candidates - 1) {
      const int lead_offset = std::countr_zero(non_ascii_candidates);
      if (!is_whitespace(utf8::decode_at(rest, lead_offset))) continue;
      const __uint128_t character_mask =
          ((__uint128_t{1} << utf8::get_char_size(rest[lead_offset])) - 1) << lead_offset;
      spaces |= static_cast<std::uint64_t>(character_mask);
      carried_spaces = static_cast<std::uint64_t>(character_mask >> 64);
    }
    const std::uint64_t follows_space = (spaces << 1) | (word_start == nullptr ? 1 : 0);
    std::uint64_t starts = ~spaces & follows_space;
    const auto pop_lowest_position = [&](std::uint64_t& bits) {
      return rest.data() + std::countr_zero(std::exchange(bits, bits & (bits - 1)));
    };
    std::uint64_t ends = spaces & ~follows_space;
    if (word_start != nullptr && ends != 0)
      out.emplace_back(std::exchange(word_start, nullptr), pop_lowest_position(ends));
    while (ends != 0) out.emplace_back(pop_lowest_position(starts), pop_lowest_position(ends));
    if (starts != 0) word_start = pop_lowest_position(starts);
  }
}

void split_at_spaces(std::string_view text, Words& out) {
  std::size_t last_index = out.size();
  split_words(text, out);
  if (out.size() == last_index) return;
  for (const std::string_view next_word : std::span(out).subspan(last_index + 1)) {
    std::string_view& last_word = out[last_index];
    const std::string_view gap(last_word.end(), next_word.begin());
    const std::size_t space_index = gap.find(' ');
    if (gap == " " || gap.contains('\n')) {
      out[++last_index] = next_word;
    } else if (space_index == std::string_view::npos) {
      last_word = {last_word.begin(), next_word.end()};
    } else {
      last_word = {last_word.begin(), gap.begin() + space_index};
      out[++last_index] = {gap.begin() + space_index + 1, next_word.end()};
    }
  }
  out.resize(last_index + 1);
}

void join_words(std::span<const std::string_view> words, std::string& out) {
  for (const std::string_view& word : words)
    out.append(&word == words.data() ? "" : " ").append(word);
}

}  // namespace tokenmill::translation
