#include "chat/loss_mask.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill::chat {
namespace {

Tokenizer remove_post_processor(const Tokenizer& tokenizer) {
  Definition definition = tokenizer.get_definition();
  definition.post_processor = nullptr;
  return tokenizer.with(std::move(definition));
}

}  // namespace

SampleEncoder::SampleEncoder(const Tokenizer& tokenizer)
    : tokenizer_(remove_post_processor(tokenizer)) {}

SampleEncoder::EscapedTextStages::EscapedTextStages(const Definition& definition)
    : segmenter(definition) {
  std::vector<TokenId> special_ids;
  for (const AddedToken& token : definition.added_tokens) {
    if (token.special) special_ids.push_back(token.id);
  }
  model = definition.model->with_ignored_tokens(special_ids);
  if (!model) model = definition.model;
}

// Runs the stages one by one, and removes the escape markers after added tokens have been matched.
std::vector<Token> SampleEncoder::tokenize_escaped(std::string_view text) const {
  const Definition& stages = tokenizer_.get_definition();
  const EscapedTextStages& escaped_stages = escaped_text_stages_.get(stages);
  std::vector<Piece> pieces = escaped_stages.segmenter.split_into_pieces(
      NormalizedString(text), stages.normalizer.get(), /*parse_special=*/true);
  for (Piece& piece : pieces) {
    Rewrite rewrite(piece.text);
    for (std::size_t offset = 0;
         (offset = piece.text.get_text().find(kEscapeMarker, offset)) != std::string_view::npos;
         offset += kEscapeMarker.size())
      rewrite.remove({offset, offset + kEscapeMarker.size()});
    rewrite.commit();
  }
  if (stages.pre_tokenizer) stages.pre_tokenizer->pre_tokenize(pieces);
  std::vector<Token> tokens;
  for (const Piece& piece : pieces) {
    const std::size_t first_token_index = tokens.size();
    piece.added_token_id
        ? tokens.push_back({*piece.added_token_id, {0, piece.text.get_text().size()}})
        : escaped_stages.model->tokenize(piece.text.get_text(), tokens);
    for (Token& token : std::span(tokens).subspan(first_token_index))
      token.offsets = piece.text.to_original_range(token.offsets);
  }
  return tokens;
}

void SampleEncoder::append_range(std::string_view text, IndexRange range,
                                 std::span<const IndexRange> trained_ranges,
                                 ChatSample& out) const {
  const auto add_token = [&](TokenId id, std::size_t begin, std::size_t end) {
    while (!trained_ranges.empty() && trained_ranges[0].end <= range.begin + begin)
      trained_ranges = trained_ranges.subspan(1);
    out.ids.push_back(id);
    out.loss_mask.push_back(
        !trained_ranges.empty() && trained_ranges[0].begin < range.begin + end ? 1 : 0);
  };
  text = range.slice(text);
  if (text.contains(kEscapeMarker)) {
    for (const Token& token : tokenize_escaped(text))
      add_token(token.id, token.offsets.begin, token.offsets.end);
  } else if (trained_ranges.empty()) {
    for (const TokenId id : tokenizer_.encode_ids(text, {.add_special_tokens = false}))
      add_token(id, 0, 0);
  } else {
    const Encoding encoding = tokenizer_.encode({{{text}}}, {.add_special_tokens = false});
    const auto locations = encoding.get_locations();
    for (std::size_t token_index = 0; const TokenId id : encoding.ids()) {
      add_token(id, locations[token_index].begin, locations[token_index].end);
      ++token_index;
    }
  }
}

ChatSample SampleEncoder::encode(const Conversation& conversation,
                                 const RenderedChat& rendered_chat,
                                 std::size_t first_trained_index) const {
  const auto is_trained = [&](const RenderedChat::Turn& turn) {
    return turn.message_index >= first_trained_index &&
           conversation.messages[turn.message_index].is_trained;
  };
  std::vector<IndexRange> trained_ranges;
  for (const RenderedChat::Turn& turn : rendered_chat.turns) {
    if (is_trained(turn)) trained_ranges.push_back(turn.generated_range);
  }
  ChatSample sample;
  std::size_t offset = 0;
  for (const RenderedChat::Turn& turn : rendered_chat.turns) {
    const auto& ids = conversation.messages[turn.message_index].ids;
    if (!ids) continue;
    if (turn.generated_range.begin < offset ||
        std::ranges::count(rendered_chat.turns, turn.message_index,
                           &RenderedChat::Turn::message_index) > 1)
      throw DataError(
          fmt::format("the template does not write message {} as a turn of its own, so its "
                      "token_ids cannot be inserted",
                      turn.message_index));
    append_range(rendered_chat.text, {offset, turn.generated_range.begin}, trained_ranges, sample);
    for (const TokenId id : *ids) {
      if (!tokenizer_.id_to_token(id))
        throw DataError(fmt::format("message {} has the id {}, which the tokenizer lacks",
                                    turn.message_index, id));
      sample.ids.push_back(id);
      sample.loss_mask.push_back(is_trained(turn) ? 1 : 0);
    }
    offset = turn.generated_range.end;
  }
  append_range(rendered_chat.text, {offset, rendered_chat.text.size()}, trained_ranges, sample);
  return sample;
}

std::size_t truncate_sample(ChatSample& sample, std::size_t max_length,
                            ChatOptions::Truncation mode) {
  const std::size_t removed_count = sample.ids.size() - std::min(max_length, sample.ids.size());
  std::size_t head_size = mode == ChatOptions::Truncation::kLeft ? 0 : max_length;
  if (mode == ChatOptions::Truncation::kMiddle) head_size /= 2;
  const auto erase_range = [&](auto& values) {
    values.commit_append(std::copy(values.begin() + head_size + removed_count, values.end(),
                                   values.begin() + head_size));
  };
  if (removed_count == 0) return 0;
  erase_range(sample.ids);
  erase_range(sample.loss_mask);
  return removed_count;
}

}  // namespace tokenmill::chat
