#include "tokenizer/plan/piece_encoder.h"

#include <algorithm>
#include <bitset>
#include <ranges>

#include "text/utf8.h"
#include "tokenizer/byte_alphabet.h"

namespace tokenmill {
namespace {

// Enough words to hide the CPU cache misses, and few enough that their state fits the L1 cache.
constexpr std::size_t kMergeBatchSize = 256;

}  // namespace

void PieceEncoder::encode(std::span<UnseenPiece> pieces, IdBatch& out) {
  out.clear();
  if (plan_.bpe == nullptr) {
    for (const UnseenPiece& piece : pieces) encode_with_model(piece.text, out);
    return;
  }
  for (std::size_t first_index = 0; first_index < pieces.size(); first_index += kMergeBatchSize) {
    merge_batch(pieces.subspan(first_index, std::min(kMergeBatchSize, pieces.size() - first_index)),
                out);
  }
  if (plan_.known_pieces.whole_tokens.size() > 0) find_whole_tokens(pieces, out);
}

void PieceEncoder::append_tokens(IdBatch& out) {
  for (const Token& token : tokens_) out.ids.push_back(token.id);
  out.finish_text();
}

std::optional<std::string_view> PieceEncoder::to_single_word(std::string_view piece) {
  if (plan_.steps.trailing.empty()) return piece;
  const auto& marking = plan_.steps.space_marking;
  if (!marking || piece.substr(1).contains(' ') || piece.contains(marking->marker))
    return std::nullopt;
  const bool has_space = piece.starts_with(' ');
  model_text_.clear();
  if (has_space || marking->marks_every_word) model_text_.append(marking->marker);
  model_text_.append(piece.substr(has_space ? 1 : 0));
  return model_text_.view();
}

void PieceEncoder::encode_with_model(std::string_view piece, IdBatch& out) {
  tokens_.clear();
  if (const auto word = to_single_word(piece)) {
    plan_.model.tokenize(*word, tokens_);
  } else {
    sub_pieces_.assign(1, {NormalizedString(piece, NormalizedString::Offsets::kSkip)});
    run_steps(plan_.steps.trailing, sub_pieces_);
    for (const Piece& sub_piece : sub_pieces_)
      plan_.model.tokenize(sub_piece.text.get_text(), tokens_);
  }
  append_tokens(out);
}

void PieceEncoder::merge_batch(std::span<UnseenPiece> pieces, IdBatch& out) {
  merger_.clear();
  std::bitset<kMergeBatchSize> is_batched;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    const std::string_view text = pieces[index].text;
    is_batched[index] = add_whole_chars(text) || add_bytes(*plan_.byte_merging, text) ||
                        (plan_.char_ids && add_chars(text));
  }
  merger_.merge_words(plan_.bpe->get_merges());
  for (std::size_t index = 0, word_index = 0; index < pieces.size(); ++index) {
    if (is_batched[index]) {
      out.ids.commit_append(
          merger_.write_word(word_index++, out.ids.prepare_append(BatchMerger::kMaxWordSize)));
      out.finish_text();
    } else {
      compute_initial_tokens(pieces[index].text);
      plan_.bpe->merge(tokens_, 0);
      append_tokens(out);
    }
  }
}

bool PieceEncoder::add_bytes(const ByteMerging& bytes, std::string_view piece) {
  const auto text = utf8::as_bytes(piece);
  const auto lacks_token = [&](std::uint8_t byte) {
    return bytes.byte_ids[byte] == ByteMerging::kNoToken;
  };
  if (text.size() > BatchMerger::kMaxWordSize ||
      (!bytes.is_complete && std::ranges::any_of(text, lacks_token)))
    return false;
  merger_.add(
      text.size(), [&](std::size_t offset) { return bytes.byte_ids[text[offset]]; },
      [&](std::size_t offset) { return bytes.get_rank(text[offset], text[offset + 1]); });
  return true;
}

bool PieceEncoder::add_whole_chars(std::string_view piece) {
  // The middle byte is a cheap test for non-ASCII text. `whole_chars` replaces a character of 2 or
  // 3 bytes with its token, so an initial token covers at most 3 bytes.
  if (!plan_.whole_chars || utf8::get_byte(piece, piece.size() / 2) < 0x80 ||
      piece.size() > 3 * BatchMerger::kMaxWordSize)
    return false;
  word_.clear();
  word_.commit_append(plan_.whole_chars->write_initial_tokens(piece, *plan_.byte_merging,
                                                              word_.prepare_append(piece.size())));
  if (word_.size() > BatchMerger::kMaxWordSize) return false;
  merger_.add(word_);
  return true;
}

bool PieceEncoder::add_chars(std::string_view piece) {
  // A character has at most 4 bytes.
  if (piece.size() > 4 * BatchMerger::kMaxWordSize) return false;
  word_.clear();
  TokenId* end = word_.prepare_append(piece.size());
  for (std::size_t offset = 0; offset < piece.size();)
    *end++ = plan_.char_ids->get_id(utf8::decode_next(piece, offset));
  word_.commit_append(end);
  if (std::ranges::contains(word_, ByteMerging::kNoToken)) {
    compute_initial_tokens(piece);
    word_.clear();
    for (const Token& token : tokens_) word_.push_back(token.id);
  }
  if (word_.empty() || word_.size() > BatchMerger::kMaxWordSize) return false;
  merger_.add(word_);
  return true;
}

void PieceEncoder::compute_initial_tokens(std::string_view piece) {
  tokens_.clear();
  model_text_.clear();
  if (!plan_.char_ids) {
    model_text_.commit_append(
        byte_alphabet::encode_bytes(piece, model_text_.prepare_append(2 * piece.size())));
  } else {
    for (const char byte : piece)
      byte == ' ' ? model_text_.append(space_) : model_text_.push_back(byte);
  }
  plan_.bpe->append_initial_tokens(model_text_.view(), tokens_);
}

void PieceEncoder::find_whole_tokens(std::span<UnseenPiece> pieces, const IdBatch& merged) {
  std::size_t query_byte_count = 0;
  query_indices_.clear();
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    if (!plan_.known_pieces.may_be_whole_token(pieces[index].hash)) continue;
    query_indices_.push_back(index);
    query_byte_count += pieces[index].text.size();
  }
  model_text_.clear();
  query_texts_.clear();
  char* end = model_text_.prepare_append(2 * query_byte_count);
  for (const std::size_t index : query_indices_) {
    char* begin = std::exchange(end, byte_alphabet::encode_bytes(pieces[index].text, end));
    query_texts_.push_back({begin, end});
  }
  query_ids_.resize(query_indices_.size());
  plan_.known_pieces.whole_tokens.find_ids(query_texts_, ByteMerging::kNoToken, query_ids_.data());
  for (const auto [index, id] : std::views::zip(query_indices_, query_ids_)) {
    if (id != ByteMerging::kNoToken && !std::ranges::equal(merged[index], std::array{id})) {
      pieces[index].whole_token_id = id;
    }
  }
}

}  // namespace tokenmill
