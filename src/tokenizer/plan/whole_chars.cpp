#include "tokenizer/plan/whole_chars.h"

#include <algorithm>
#include <ranges>

#include "text/utf8.h"
#include "tokenizer/byte_alphabet.h"

namespace tokenmill {
namespace {

constexpr std::size_t kMaxWholeCharSize = 3;
constexpr char32_t kWholeCharCount = 0x10000;

// A slot index has all 8 bits of the neighbor's byte and the low 6 bits of the character's byte.
std::size_t get_start_slot(std::uint8_t before, std::uint8_t lead) {
  return ((lead & 0x3F) << 8) | before;
}
std::size_t get_end_slot(std::uint8_t trail, std::uint8_t after) {
  return (after << 6) | (trail & 0x3F);
}
constexpr std::size_t kBoundarySlotCount = 1 << 14;

// A conflict is a merge rule that could join a character's bytes or token with a neighbor before
// the character's own merges finish. For one token, these are the highest ranks at which a rule
// with that token as its right or left operand is a conflict, or -1 if no such rule is.
struct ConflictRanks {
  std::int32_t as_right = -1;
  std::int32_t as_left = -1;
};

}  // namespace

WholeChars::CharToken WholeChars::merge_single_char(std::span<const std::uint8_t> text,
                                                    const Merges& merges,
                                                    const ByteMerging& bytes) {
  const std::uint32_t front_rank = bytes.get_rank(text[0], text[1]);
  const std::uint32_t back_rank =
      text.size() > 2 ? bytes.get_rank(text[1], text[2]) : Merges::kNoRank;
  const std::uint32_t first_rank = std::min(front_rank, back_rank);
  if (first_rank == Merges::kNoRank) return {};
  const TokenId partial_token = merges.get_result(first_rank);
  if (text.size() == 2) return {partial_token, first_rank};
  const std::uint32_t second_rank =
      first_rank == front_rank ? merges.find_rank({partial_token, bytes.byte_ids[text[2]]})
                               : merges.find_rank({bytes.byte_ids[text[0]], partial_token});
  if (second_rank == Merges::kNoRank) return {};
  return {merges.get_result(second_rank), std::max(first_rank, second_rank)};
}

WholeChars::WholeChars(const Bpe& bpe, const ByteMerging& bytes) {
  const Vocabulary& vocabulary = bpe.get_vocabulary();
  std::string text;
  const auto decode_token = [&](std::string_view token) {
    text.clear();
    return byte_alphabet::append_decoded_bytes(token, text) && !text.empty();
  };

  std::vector<CharToken> chars(kWholeCharCount + 1);
  std::vector<ConflictRanks> conflicts(vocabulary.get_id_limit());
  for (TokenId id = 0; id < conflicts.size(); ++id) {
    const std::string_view token = vocabulary.find_token(id).value_or("");
    // The byte-level alphabet encodes a byte as at most two bytes.
    if (token.size() > 2 * kMaxWholeCharSize || !decode_token(token) ||
        utf8::get_byte(text, 0) < 0x80)
      continue;
    if (!std::ranges::all_of(text.substr(1), utf8::is_continuation_byte)) continue;
    if (utf8::is_continuation_byte(text[0])) {
      conflicts[id].as_left = Merges::kNoRank;
    } else if (text.size() < utf8::get_char_size(text[0])) {
      conflicts[id].as_right = Merges::kNoRank;
    } else if (text.size() <= kMaxWholeCharSize && !utf8::find_invalid(text)) {
      const CharToken char_token = merge_single_char(utf8::as_bytes(text), bpe.get_merges(), bytes);
      chars[utf8::decode_at(text, 0)] = char_token;
      if (char_token.rank != Merges::kNoRank)
        conflicts[id].as_left = conflicts[id].as_right = char_token.rank;
    }
  }

  std::vector<std::uint32_t> start_ranks(kBoundarySlotCount, Merges::kNoRank);
  std::vector<std::uint32_t> end_ranks(start_ranks);
  for (const auto [rank, pair] : std::views::enumerate(bpe.get_merges().get_pairs())) {
    const bool conflicts_at_start = rank <= conflicts[pair.right].as_right;
    const bool conflicts_at_end = rank <= conflicts[pair.left].as_left;
    if ((!conflicts_at_start && !conflicts_at_end) ||
        !decode_token(*vocabulary.find_token(pair.left)))
      continue;
    const char before = text.back();
    if (!decode_token(*vocabulary.find_token(pair.right)) || utf8::is_continuation_byte(text[0]))
      continue;
    const auto update_min = [rank](std::uint32_t& min_rank) {
      min_rank = std::min<std::uint32_t>(min_rank, rank);
    };
    if (conflicts_at_start) update_min(start_ranks[get_start_slot(before, text[0])]);
    if (conflicts_at_end) update_min(end_ranks[get_end_slot(before, text[0])]);
  }
  chars_ = make_shared_span(std::move(chars));
  start_conflict_ranks_ = make_shared_span(std::move(start_ranks));
  end_conflict_ranks_ = make_shared_span(std::move(end_ranks));
}

TokenId* WholeChars::write_initial_tokens(std::string_view piece, const ByteMerging& bytes,
                                          TokenId* out) const {
  const std::uint8_t* text = utf8::as_bytes(piece).data();
  // At the ends of the piece the neighbor byte is arbitrary. At worst, bytes stay separate.
  std::uint8_t before = 0;
  for (std::size_t offset = 0; offset < piece.size(); before = text[offset - 1]) {
    const std::size_t begin = offset;
    const char32_t code_point = utf8::decode_next(piece, offset);
    out[0] = bytes.byte_ids[text[begin]];
    if (code_point < 0x80) {
      ++out;
      continue;
    }
    const std::size_t size = offset - begin;
    // These three stores cover characters of two to four bytes without a loop.
    out[1] = bytes.byte_ids[text[begin + 1]];
    out[size - 2] = bytes.byte_ids[text[offset - 2]];
    out[size - 1] = bytes.byte_ids[text[offset - 1]];
    const CharToken char_token = chars_[std::min(code_point, kWholeCharCount)];
    const std::uint32_t min_conflict_rank =
        std::min(start_conflict_ranks_[get_start_slot(before, text[begin])],
                 end_conflict_ranks_[get_end_slot(text[offset - 1], text[offset])]);
    // All ones if the bytes must stay separate. A branch here would be unpredictable.
    const std::uint32_t separate_mask =
        static_cast<std::int32_t>(min_conflict_rank - char_token.rank - 1) >> 31;
    out[0] = (out[0] & separate_mask) | (char_token.id & ~separate_mask);
    out += 1 + ((size - 1) & separate_mask);
  }
  return out;
}

}  // namespace tokenmill
