#pragma once

#include <span>
#include <string>
#include <vector>

#include "tokenmill/dataset/field_reader.h"

namespace tokenmill {

/// Reads a field of token ids, and owns its tokenizer. Must not outlive the dataset.
class TokenRowReader {
 public:
  /// `field` must have a token layout.
  TokenRowReader(const Dataset& dataset, const StoredField& field);

  /// Replaces `ids` with the ids of a row. Throws DataError if an id is not in the vocabulary
  /// (decoding would silently skip such an id), or if the row lacks its BOS or EOS.
  void read(std::size_t row_index, Buffer<TokenId>& ids) const;
  /// Returns `ids` without the field's prefix and suffix ids.
  [[nodiscard]] std::span<const TokenId> strip_affixes(std::span<const TokenId> ids) const {
    return ids.subspan(affix_ids.prefix.size(),
                       ids.size() - affix_ids.prefix.size() - affix_ids.suffix.size());
  }
  /// Returns the text of a row, without the prefixes and suffixes of the field and of the source.
  [[nodiscard]] std::string decode_row(std::size_t row_index, Buffer<TokenId>& scratch) const;

  const Dataset& dataset;
  const StoredField& field;
  Tokenizer tokenizer;
  AffixIds affix_ids;

 private:
  std::optional<std::size_t> loss_mask_index_;
  // Indexed by id. One extra entry at the end, always 0, represents out-of-range ids.
  std::vector<std::uint8_t> is_known_id_;
  // For each source, the id counts of the source's own prefix and suffix; see TokenAffixes.
  std::vector<std::array<std::size_t, 2>> source_affix_sizes_;
};

}  // namespace tokenmill
