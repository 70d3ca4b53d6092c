#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tokenmill/tokenizer/components.h"
#include "tokenmill/tokenizer/lengths.h"

namespace tokenmill {

/// A token that is matched in the text before the model runs.
struct AddedToken {
  std::string content;
  /// Matches only if no word character is adjacent.
  bool single_word = false;
  /// Whether a match includes the preceding (`lstrip`) or following (`rstrip`) whitespace.
  bool lstrip = false;
  bool rstrip = false;
  /// Whether the normalized `content` is matched against normalized text.
  bool normalized = true;
  bool special = false;
  TokenId id = 0;
  /// Set by `add_tokens`. True if the token was ever added with `special` set. Such a token is
  /// still treated as special after it is added again without `special`.
  bool was_special = false;

  static AddedToken from_json(Json json);
  void write_json(JsonWriter& out) const;
  bool operator==(const AddedToken&) const = default;
};

/// The content of a `tokenizer.json`. Every stage except `model` may be null.
struct Definition {
  std::shared_ptr<const Normalizer> normalizer;
  std::shared_ptr<const PreTokenizer> pre_tokenizer;
  std::shared_ptr<const Model> model;
  std::shared_ptr<const PostProcessor> post_processor;
  std::shared_ptr<const Decoder> decoder;
  /// Sorted by id.
  std::vector<AddedToken> added_tokens;
  std::optional<Truncation> truncation;
  std::optional<Padding> padding;

  static Definition from_json(Json json);
  void write_json(JsonWriter& out) const;

  /// Assigns each token its id in the model, or else the next unused id. As in `tokenizers`, the id
  /// stored in a file is ignored. Returns the number of tokens that were new or changed.
  std::size_t add_tokens(std::span<const AddedToken> tokens);
};

}  // namespace tokenmill
