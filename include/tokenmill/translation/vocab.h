#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/text/counted_word.h"
#include "tokenmill/tokenizer/ids.h"

namespace tokenmill {
class WordTable;
}  // namespace tokenmill

namespace tokenmill::translation {

/// The OpenNMT version whose behavior to reproduce, such as how a vocabulary file becomes ids: v2
/// is OpenNMT-py 2.3, and v3 is OpenNMT-py 3.5 and its successor, eole.
enum class Profile : std::uint8_t { kV2, kV3 };
inline constexpr std::array<std::string_view, 2> kProfiles{"v2", "v3"};

/// The lines of a vocabulary file, in order.
struct TokenCounts {
  using Entry = CountedWord;

  /// Reads a token and its count from each line, or tokens only. Tokens without counts get
  /// descending counts, all above `min_frequency`. Throws DataError for an empty file, a duplicate
  /// token or a mix of both forms.
  static TokenCounts from_file(const std::string& path, Profile profile,
                               std::uint64_t min_frequency = 0);
  /// The tokens are views into `text`. `name` identifies the text in messages.
  static TokenCounts from_text(std::string_view text, const std::string& name, Profile profile,
                               std::uint64_t min_frequency = 0);
  /// Returns one `token<TAB>count` line per entry.
  [[nodiscard]] std::string to_text() const;
  /// Adds the counts of `other`. New tokens are appended.
  TokenCounts& operator+=(const TokenCounts& other);

  std::vector<Entry> entries;
  /// The owners of the memory that the tokens in `entries` point into.
  std::vector<std::shared_ptr<const void>> owners;
};

struct VocabLimits {
  std::uint64_t min_frequency = 0;
  /// Excludes the special tokens under v2, and includes them under v3.
  std::uint64_t max_size = UINT64_MAX;
  std::uint64_t size_multiple = 1;
};

/// Words and their ids, which count from 0. Immutable, and cheap to copy.
class Vocab {
 public:
  static constexpr std::size_t kMaxTokenCount = (std::size_t{1} << 24) - 1;
  /// The prefix of the tokens that pad a vocabulary to a multiple of `size_multiple`.
  static constexpr std::string_view kPaddingTokenPrefix = "averyunlikelytoken";

  /// A word that is not in `tokens` maps to the id of `unknown_token`, or to 0 if `tokens` lacks
  /// `unknown_token` too. Throws DataError for a duplicate token.
  Vocab(std::span<const std::string> tokens, std::string_view unknown_token);
  /// The first of `specials` is the unknown token.
  static Vocab build(const TokenCounts& counts, const std::vector<std::string>& specials,
                     VocabLimits limits, Profile profile);

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] TokenId get_unknown_id() const { return unknown_id_; }
  [[nodiscard]] TokenId get_id(std::string_view word) const {
    return find(word).value_or(unknown_id_);
  }
  [[nodiscard]] std::optional<TokenId> find(std::string_view word) const;
  void get_ids(std::span<const std::string_view> words, TokenId* out) const;
  /// Throws std::out_of_range.
  [[nodiscard]] std::string_view get_token(TokenId id) const;
  [[nodiscard]] std::vector<std::string_view> get_tokens() const;
  /// Returns, for each id, the id of the same token in `other`, or -1 if `other` lacks it.
  [[nodiscard]] Buffer<std::int64_t> map_ids_to(const Vocab& other) const;

 private:
  std::shared_ptr<const WordTable> table_;
  TokenId unknown_id_;
};

}  // namespace tokenmill::translation
