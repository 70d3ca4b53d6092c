#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "base/plan_archive.h"
#include "tokenmill/tokenizer/components.h"

namespace tokenmill::models {

using Pointer = std::shared_ptr<const Model>;

Vocabulary read_vocabulary(Json model, PlanArchive& archive);

/// Returns the id of `unk_token`, or throws DataError. Called only when a text needs that token.
TokenId get_unknown_id(const Vocabulary& vocabulary, std::string_view unk_token);

/// The tokens `<0x00>` to `<0xFF>`, which encode out-of-vocabulary text byte by byte.
class ByteTokens {
 public:
  ByteTokens() = default;
  explicit ByteTokens(const Vocabulary& vocabulary);

  [[nodiscard]] std::optional<TokenId> find_id(std::uint8_t byte) const { return ids_[byte]; }
  [[nodiscard]] bool can_encode(std::string_view text) const;
  /// Returns the byte that a token of the form `<0xNN>` represents, or nullopt for other tokens.
  static std::optional<std::uint8_t> parse_byte(std::string_view token);

 private:
  std::array<std::optional<TokenId>, 256> ids_;
};

/// The tables built from "vocab" and "merges" are recorded in, or replayed from, `archive`.
Pointer make_model(Json json, PlanArchive& archive);
Pointer make_bpe(Json json, PlanArchive& archive);
Pointer make_unigram(Json json, PlanArchive& archive);
Pointer make_word_level(Json json, PlanArchive& archive);
Pointer make_word_piece(Json json, PlanArchive& archive);

}  // namespace tokenmill::models
