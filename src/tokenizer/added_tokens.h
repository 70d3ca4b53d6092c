#pragma once

#include <bitset>
#include <optional>
#include <string_view>
#include <vector>

#include "simd/kernels.h"
#include "text/containers/trie.h"
#include "tokenmill/tokenizer/definition.h"

namespace tokenmill {

/// Finds added tokens in text, with leftmost-longest matching.
class AddedTokenFinder {
 public:
  /// The `content` of each token is the text to match.
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  /// Calls `on_text(segment)` and `on_added(text, span, id)` for the segments of `text`, in order.
  /// If `parse_special` is false, special tokens remain text; returns the number of matches that
  /// remained text for that reason.
  template <class OnText, class OnAdded>
  std::size_t split(const NormalizedString& text, bool parse_special, const OnText& on_text,
                    const OnAdded& on_added) const {
    const std::size_t size = text.get_text().size();
    SearchState search{text.get_text(), parse_special};
    for (std::size_t previous_end = 0; !tokens_.empty() && find_next_match(search);
         previous_end = search.match.end) {
      if (previous_end < search.match.begin)
        on_text(text.slice({previous_end, search.match.begin}));
      if (!search.match.empty()) on_added(text, search.match, search.id);
    }
    if (search.match.end < size) on_text(text.slice({search.match.end, size}));
    return search.special_text_count;
  }
  [[nodiscard]] bool empty() const { return tokens_.empty(); }

  /// Returns whether a split at `context` leaves every match unchanged.
  [[nodiscard]] bool can_split(const SplitContext& context) const;

 private:
  struct SearchState {
    std::string_view text;
    bool parse_special;
    std::size_t offset = 0;
    std::size_t special_text_count = 0;
    // The most recent match.
    IndexRange match;
    TokenId id = 0;
  };
  bool find_next_match(SearchState& search) const;

  std::vector<AddedToken> tokens_;
  Trie trie_;
  simd::PrefixFilter prefix_filter_;
  // Byte pairs that occur inside a token, span the end of a token, or span the start of a
  // `single_word` token.
  std::bitset<std::size_t{1} << 16> unsplittable_pairs_;
  // Whether any token sets `lstrip` or `rstrip`, so that its match includes adjacent whitespace.
  bool strips_whitespace_ = false;
};

/// The first stage of every tokenizer: finds added tokens and normalizes the text between them.
class Segmenter {
 public:
  explicit Segmenter(const Definition& definition);

  /// Same as `AddedTokenFinder::split`. `normalizer` may be null; it is the definition's
  /// normalizer, or the subset of it that a plan runs in this stage.
  template <class OnText, class OnAdded>
  std::size_t split(const NormalizedString& text, const Normalizer* normalizer, bool parse_special,
                    const OnText& on_text, const OnAdded& on_added) const {
    std::size_t special_text_count = 0;
    const auto normalize = [&](NormalizedString segment) {
      if (normalizer == nullptr && normalized_finder_.empty()) return on_text(segment);
      if (normalizer != nullptr) normalizer->normalize(segment);
      special_text_count += normalized_finder_.split(segment, parse_special, on_text, on_added);
    };
    const std::size_t raw_special_text_count =
        raw_finder_.split(text, parse_special, normalize, on_added);
    return raw_special_text_count + special_text_count;
  }
  /// Same as `split`, but returns the segments.
  [[nodiscard]] std::vector<Piece> split_into_pieces(const NormalizedString& text,
                                                     const Normalizer* normalizer,
                                                     bool parse_special) const;

  /// Returns whether this stage allows a split at `context`. If so, also normalizes `context`.
  [[nodiscard]] bool can_split(SplitContext& context, const Normalizer* normalizer) const;

  /// Returns the added tokens, keyed by `content`.
  [[nodiscard]] const Vocabulary& get_content_vocabulary() const { return content_vocabulary_; }
  /// Returns the added tokens as they are matched and decoded: normalized if `normalized` is set.
  [[nodiscard]] const Vocabulary& get_normalized_vocabulary() const {
    return normalized_vocabulary_;
  }

 private:
  Segmenter(const Definition& definition, const std::vector<AddedToken>& normalized_tokens);

  Vocabulary content_vocabulary_;
  Vocabulary normalized_vocabulary_;
  AddedTokenFinder raw_finder_;
  AddedTokenFinder normalized_finder_;
};

}  // namespace tokenmill
