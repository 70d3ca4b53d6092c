#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/text/index_range.h"
#include "tokenmill/tokenizer/ids.h"

namespace tokenmill {

class TokenSource;

enum class Side : std::uint8_t { kLeft, kRight };

struct PadToken {
  TokenId id = 0;
  std::uint32_t type_id = 0;
  std::string text = "[PAD]";
};

/// The tokens of an input and their attributes. An encoding holds runs of tokens that it shares
/// with other encodings, so truncation, padding and concatenation copy no tokens. Offsets, word
/// indices and token texts are computed when they are first read.
class Encoding {
 public:
  /// The word index of a token that belongs to no word, such as padding.
  static constexpr std::uint32_t kNoWord = UINT32_MAX;

  /// A token's offsets and word index in the input.
  struct TokenLocation {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::uint32_t word_index = kNoWord;
  };

  Encoding() = default;
  Encoding(std::shared_ptr<const TokenSource> source, std::uint32_t type_id);
  /// Returns an encoding of special tokens for a post-processor to add.
  static Encoding from_special_tokens(std::vector<TokenId> ids, std::span<const std::string> texts,
                                      std::uint32_t type_id);
  /// Concatenates `encodings`. With `growing_offsets`, the offsets of each encoding start at the
  /// end of the previous encoding.
  static Encoding merge(std::vector<Encoding> encodings, bool growing_offsets = false);
  static Encoding from_json(Json json);
  void write_json(JsonWriter& out) const;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::vector<TokenId> ids() const;
  [[nodiscard]] std::vector<std::uint32_t> type_ids() const;
  [[nodiscard]] std::vector<std::uint32_t> attention_mask() const;
  [[nodiscard]] std::vector<std::uint32_t> special_tokens_mask() const;
  /// The returned views are valid for the lifetime of this encoding.
  [[nodiscard]] std::vector<std::string_view> tokens() const;
  /// Returns the locations of the tokens in `range`; by default, of all tokens.
  [[nodiscard]] std::vector<TokenLocation> get_locations(IndexRange range = {0, SIZE_MAX}) const;
  /// Returns the windows of tokens that truncation removed.
  [[nodiscard]] const std::vector<Encoding>& overflowing() const { return overflowing_; }
  [[nodiscard]] std::vector<Encoding>& overflowing() { return overflowing_; }

  [[nodiscard]] std::size_t get_sequence_count() const {
    return std::max<std::size_t>(sequence_ranges_.size(), 1);
  }
  /// Returns the token range of an input sequence, or of all tokens if it has no recorded range.
  [[nodiscard]] IndexRange get_sequence_range(std::size_t sequence_index) const;
  [[nodiscard]] std::vector<std::optional<std::size_t>> sequence_ids() const;
  [[nodiscard]] std::optional<std::size_t> token_to_sequence(std::size_t token_index) const;
  /// Returns nullopt for a token that belongs to no sequence.
  [[nodiscard]] std::optional<TokenLocation> token_to_location(std::size_t token_index) const;
  [[nodiscard]] std::optional<IndexRange> word_to_tokens(std::uint32_t word_index,
                                                         std::size_t sequence_index) const;
  [[nodiscard]] std::optional<IndexRange> word_to_chars(std::uint32_t word_index,
                                                        std::size_t sequence_index) const;
  [[nodiscard]] std::optional<std::size_t> char_to_token(std::size_t offset,
                                                         std::size_t sequence_index) const;

  void set_sequence_id(std::size_t sequence_index);
  void set_type_id(std::uint32_t type_id);
  /// Adds `prefix` and `suffix` around the current tokens, which become sequence `sequence_index`.
  void add_affixes(const Encoding& prefix, const Encoding& suffix, std::size_t sequence_index);
  /// Excludes each token's leading and trailing spaces from its offsets. With `added_prefix_space`,
  /// a single leading space of the first token is not excluded.
  void trim_offsets(bool added_prefix_space);
  /// Removes tokens from `side` until `length` remain. Each overflowing window repeats `stride`
  /// tokens of the previous window.
  void truncate(std::size_t length, std::size_t stride, Side side);
  void pad(std::size_t length, const PadToken& token, Side side);

 private:
  // A change to offsets that is deferred until they are read.
  struct OffsetAdjustment {
    // Added to both offsets of each token.
    std::uint32_t shift = 0;
    bool trims_spaces = false;
    bool added_prefix_space = false;
    // The index, in the run's source, of the token that was first in the encoding when the
    // adjustment was made. SIZE_MAX if that token was in another run.
    std::size_t first_token_index = SIZE_MAX;
  };
  // Consecutive tokens of one source that have the same type id and mask values.
  struct TokenRun {
    std::shared_ptr<const TokenSource> source;
    std::size_t begin = 0;
    std::size_t size = 0;
    std::uint32_t type_id = 0;
    bool is_special = false;
    bool is_attended = true;
    // True for padding, which repeats the token at `begin` `size` times.
    bool is_repeated = false;
    std::vector<OffsetAdjustment> adjustments;

    [[nodiscard]] std::size_t get_source_index(std::size_t index) const {
      return begin + (is_repeated ? 0 : index);
    }
    [[nodiscard]] TokenRun slice(IndexRange range) const;
    void append_locations(std::vector<TokenLocation>& locations) const;
  };

  [[nodiscard]] Encoding slice(IndexRange range) const;
  template <class Value>
  [[nodiscard]] std::vector<std::uint32_t> expand_run_member(Value TokenRun::* member) const;
  void append(const Encoding& other, bool growing_offsets);

  std::vector<TokenRun> runs_;
  std::size_t size_ = 0;
  std::map<std::size_t, IndexRange> sequence_ranges_;
  std::vector<Encoding> overflowing_;
};

}  // namespace tokenmill
