#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tokenizer/decoders/decoders.h"
#include "tokenizer/engine.h"

namespace tokenmill {

/// Decodes by copying a fixed-size slot for each id. Most decoder chains rewrite each token, join
/// the tokens, and then rewrite the joined text; the slots hold the rewritten tokens. Other chains
/// run the `Decoder` itself, which is the reference path. The table must not outlive `engine`.
class DecodeTable {
 public:
  DecodeTable(const Engine& engine, const std::shared_ptr<const Decoder>& decoder);
  [[nodiscard]] std::string decode(std::span<const TokenId> ids, bool skip_special_tokens) const;

  /// Returns the text that `ids` append to a text that ends at a character boundary, or nothing if
  /// the slots alone do not determine it.
  [[nodiscard]] std::optional<std::string> decode_continuation(std::span<const TokenId> ids) const;

  /// Returns true if `id` is passed to the decoder, and false if it is unknown or skipped.
  [[nodiscard]] bool is_decoded(TokenId id, bool skip_special_tokens) const;
  /// Returns true if the text of `id` depends on the byte tokens after it.
  [[nodiscard]] bool is_byte_token(TokenId id) const;
  /// Returns true if ByteFallback runs after the tokens are joined, so that a byte token decodes as
  /// a byte only when it is alone.
  [[nodiscard]] bool has_late_byte_fallback() const { return has_late_byte_fallback_; }

 private:
  using Position = decoders::TokenwiseDecoder::TokenPosition;

  // `size` is the number of bytes used, or one of the sentinels below.
  struct Slot {
    std::array<char, 15> bytes;
    std::uint8_t size;
  };
  // A long, empty or special token: the slot holds its index in `overflow_tokens_`.
  static constexpr std::uint8_t kOverflow = 0xFF;
  // An id that has no token.
  static constexpr std::uint8_t kAbsent = 0xFE;
  // A byte token such as "<0x41>": the slot holds its one byte.
  static constexpr std::uint8_t kByte = 0xFD;
  struct DecodedToken {
    std::string bytes;
    bool is_byte;
  };
  class Output;

  void analyze_chain(const std::shared_ptr<const Decoder>& decoder);
  [[nodiscard]] DecodedToken rewrite_token(TokenId id, Position position) const;
  [[nodiscard]] std::string decode_with_reference(std::span<const TokenId> ids,
                                                  bool skip_special_tokens) const;

  const Engine& engine_;
  std::shared_ptr<const Decoder> decoder_;
  std::vector<const decoders::TokenwiseDecoder*> stages_before_join_;
  bool is_byte_level_ = false;
  bool has_byte_tokens_ = false;
  bool has_late_byte_fallback_ = false;
  Components<Decoder> stages_after_join_;
  // Whether the slots can represent the decoder chain.
  bool is_tabulated_ = true;
  // Whether further ids only append to the decoded text, as `decode_continuation` requires.
  bool is_append_only_ = false;

  std::vector<bool> is_special_;
  std::shared_ptr<void> memory_;
  std::span<Slot> slots_;
  std::vector<DecodedToken> overflow_tokens_;
};

}  // namespace tokenmill
