#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/plan/fused_steps.h"

namespace tokenmill {

/// A `Scanner::kSeparator` byte ends each segment of a chunk, and has a separator id: a token id to
/// emit, `kNoSeparatorId` to emit nothing, or `kEndOfText` to end the ids of one text.
inline constexpr TokenId kNoSeparatorId = UINT32_MAX;
inline constexpr TokenId kEndOfText = UINT32_MAX - 1;

/// Runs the stages before the scanner. Concatenates short texts, and splits long ones, into chunks
/// that stay in the CPU cache through every later stage. Not thread-safe.
class Chunker {
 public:
  static constexpr std::size_t kChunkSize = std::size_t{32} << 10;

  Chunker(const Chunker&) = delete;
  Chunker& operator=(const Chunker&) = delete;
  virtual ~Chunker() = default;

  /// Passes the buffered text, if any, to `process_chunk`.
  void flush();

 protected:
  explicit Chunker(const FusedSteps& steps) : steps_(steps) {}

  /// `chunk` has the format that `Scanner::scan` takes, and `separator_ids` has one entry for each
  /// separator in it.
  virtual void process_chunk(Buffer<char>& chunk, std::span<const TokenId> separator_ids) = 0;
  /// Called with the text of each added token, whose id becomes a separator id.
  virtual void on_added_token(std::string_view /*text*/) {}

  void clear_chunk();
  /// Adds `text`, which is valid UTF-8. Returns the number of special tokens that were kept as
  /// text. If `continues_text`, `text` is a later part of a longer text, not the start of one.
  std::size_t add_valid_text(std::string_view text, bool parse_special_tokens, bool continues_text);
  void add_to_chunk(std::string_view text);
  void add_separator(TokenId separator_id);

 private:
  void add_segment(const NormalizedString& segment);

  const FusedSteps& steps_;
  std::vector<Piece> segments_;
  Buffer<char> chunk_;
  Buffer<TokenId> separator_ids_;
};

}  // namespace tokenmill
