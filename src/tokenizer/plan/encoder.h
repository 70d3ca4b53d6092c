#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tokenizer/plan/chunk_encoder.h"
#include "tokenizer/plan/plan.h"
#include "tokenmill/text/text_view.h"

namespace tokenmill {

/// The per-thread state for encoding with a plan.
class Encoder final : public Chunker {
 public:
  explicit Encoder(const Plan& plan) : Chunker(plan.steps), chunk_encoder_(plan) {}

  /// Directs the ids of later calls to `out`, which is complete after `flush`.
  void start(IdBatch& out, bool parse_special_tokens);
  /// `continues_text` means that `text` follows a split point from `find_split_offset`.
  void add_text(TextView text, bool continues_text = false);
  void add_ids(std::span<const TokenId> ids);
  void end_text() { add_separator(kEndOfText); }

  /// Returns the concatenated ids of `texts`, which are valid UTF-8. The result is valid until the
  /// next call.
  std::span<const TokenId> encode_joined(std::span<const std::string> texts,
                                         bool parse_special_tokens);
  /// Encodes `text`, a valid UTF-8 part of a segment (normalized text between added tokens), as one
  /// chunk. The result is valid until the next call, and `get_chunk_encoder()` has the pieces of
  /// `text`.
  std::span<const TokenId> encode_chunk(std::string_view text);
  [[nodiscard]] const ChunkEncoder& get_chunk_encoder() const { return chunk_encoder_; }

 private:
  void process_chunk(Buffer<char>& chunk, std::span<const TokenId> separator_ids) override;

  ChunkEncoder chunk_encoder_;
  IdBatch* out_ = nullptr;
  IdBatch local_ids_;
  bool parse_special_tokens_ = true;

  Buffer<char> utf8_buffer_;
};

}  // namespace tokenmill
