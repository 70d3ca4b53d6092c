#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/tokenizer/ids.h"

namespace tokenmill {

class PlanArchive;

/// A model's tokens and their ids, which may have gaps. Immutable, and cheap to copy.
class Vocabulary {
 public:
  static constexpr TokenId kMaxId = (TokenId{1} << 24) - 1;

  struct Entry {
    std::string_view token;
    TokenId id;
  };

  /// What `size` counts: distinct tokens or ids. They differ if a token has duplicates.
  enum class SizeMode : bool { kTokens, kIds };

  /// Copies the tokens. If a token or an id has duplicates, a lookup finds the last entry.
  explicit Vocabulary(std::span<const Entry> entries = {}, SizeMode size_mode = SizeMode::kTokens);
  /// `json` is an object that maps tokens to ids.
  static Vocabulary from_json(Json json);
  void write_json(JsonWriter& out) const;

  [[nodiscard]] std::optional<TokenId> find_id(std::string_view token) const;
  /// Writes the id of each of `tokens` to `out`, or `missing_id` for an unknown token. Batching the
  /// lookups overlaps their cache misses.
  void find_ids(std::span<const std::string_view> tokens, TokenId missing_id, TokenId* out) const;
  [[nodiscard]] std::optional<std::string_view> find_token(TokenId id) const;

  [[nodiscard]] std::size_t size() const { return size_; }
  /// Returns one more than the largest id.
  [[nodiscard]] std::size_t get_id_limit() const;
  /// Returns the distinct tokens, sorted by id.
  [[nodiscard]] std::vector<Entry> get_entries() const;

  /// Records the vocabulary's tables in `archive`, or restores them from it, for the plan cache.
  void transfer(PlanArchive& archive);

 private:
  class Table;
  std::shared_ptr<const Table> table_;
  std::size_t size_;
};

}  // namespace tokenmill
