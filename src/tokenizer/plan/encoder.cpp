#include "tokenizer/plan/encoder.h"

#include "tokenmill/base/cancellation.h"

namespace tokenmill {

void Encoder::start(IdBatch& out, bool parse_special_tokens) {
  out_ = &out;
  parse_special_tokens_ = parse_special_tokens;
  clear_chunk();  // An exception may have left a partial chunk.
}

void Encoder::process_chunk(Buffer<char>& chunk, std::span<const TokenId> separator_ids) {
  constexpr std::size_t kMinIdsForCancellationCheck = std::size_t{1} << 20;
  if (out_->ids.size() > kMinIdsForCancellationCheck) check_cancelled();
  chunk.prepare_append(simd::kPadding + PieceCache::kMaxPieceSize);
  chunk_encoder_.encode(chunk.view(), separator_ids, *out_);
}

void Encoder::add_text(TextView text, bool continues_text) {
  out_->special_text_count +=
      add_valid_text(text.to_utf8(utf8_buffer_), parse_special_tokens_, continues_text);
}

void Encoder::add_ids(std::span<const TokenId> ids) {
  for (const TokenId id : ids) add_separator(id);
}

std::span<const TokenId> Encoder::encode_joined(std::span<const std::string> texts,
                                                bool parse_special_tokens) {
  local_ids_.clear();
  start(local_ids_, parse_special_tokens);
  for (const std::string& text : texts)
    add_valid_text(text, parse_special_tokens, /*continues_text=*/false);
  flush();
  return local_ids_.ids;
}

std::span<const TokenId> Encoder::encode_chunk(std::string_view text) {
  local_ids_.clear();
  start(local_ids_, /*parse_special_tokens=*/true);
  add_to_chunk(text);
  flush();
  return local_ids_.ids;
}

}  // namespace tokenmill
