#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/json/json.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/text/normalized_string.h"
#include "tokenmill/tokenizer/encoding.h"
#include "tokenmill/tokenizer/vocabulary.h"

namespace tokenmill {

/// A stage of a tokenizer. Stages are immutable and shared between threads. The `from_json` of each
/// base class builds the stages that `tokenizer.json` defines, and throws DataError for other
/// types. To add a custom stage, derive from a base class and put an instance in a Definition.
class Component {
 public:
  virtual ~Component() = default;
  /// Throws UsageError unless overridden.
  virtual void write_json(JsonWriter& out) const;
  /// Returns whether equal inputs always produce equal outputs. If so, results are cached and
  /// offsets are computed lazily.
  [[nodiscard]] virtual bool is_deterministic() const { return true; }
};

template <class Kind>
using Components = std::vector<std::shared_ptr<const Kind>>;

/// A few characters on each side of a candidate split point: an offset at which a text might be
/// divided into parts that are encoded separately.
struct SplitContext {
  NormalizedString left;
  NormalizedString right;
};

class Normalizer : public Component {
 public:
  static std::shared_ptr<const Normalizer> from_json(Json json);
  static std::shared_ptr<const Normalizer> from_components(Components<Normalizer> components);
  virtual void normalize(NormalizedString& text) const = 0;

  /// Returns whether, for any text that contains `context`, normalizing the two sides separately
  /// equals normalizing the whole text. If so, also normalizes `context`, which keeps at least one
  /// character on each side.
  [[nodiscard]] virtual bool can_split(SplitContext& /*context*/) const { return false; }
};

/// A token that a model finds in a Piece.
struct Token {
  TokenId id = 0;
  /// The token's byte range in its piece.
  IndexRange offsets;
  /// Whether the token's text is the bytes at `offsets` instead of its vocabulary entry.
  bool is_verbatim = false;
};

/// A token that carries its own text.
struct TokenWithText {
  TokenId id = 0;
  std::string text;
  IndexRange offsets;
};

/// A segment of the input. The model tokenizes `text` unless `has_tokens()` is true.
struct Piece {
  NormalizedString text;
  /// Set if the piece is an added token.
  std::optional<TokenId> added_token_id;
  /// The tokens that a custom pre-tokenizer assigned to the piece, or null.
  std::shared_ptr<const std::vector<TokenWithText>> tokens;

  [[nodiscard]] bool has_tokens() const { return added_token_id || tokens; }
};

/// Returns the 256 characters that represent bytes in byte-level tokenizers, in byte order.
std::string get_byte_level_alphabet();

class Step;

class PreTokenizer : public Component {
 public:
  using Steps = Components<Step>;

  static std::shared_ptr<const PreTokenizer> from_json(Json json);
  static std::shared_ptr<const PreTokenizer> from_components(Components<PreTokenizer> components);
  /// Splits and rewrites the pieces that have no tokens yet.
  virtual void pre_tokenize(std::vector<Piece>& pieces) const = 0;

  /// Returns equivalent steps that a plan (the compiled form of a tokenizer) can fuse, or nullopt
  /// if there are none.
  [[nodiscard]] virtual std::optional<Steps> get_steps() const { return std::nullopt; }
};

class Model : public Component {
 public:
  static std::shared_ptr<const Model> from_json(Json json);
  /// Returns the model's "type" in `tokenizer.json`.
  [[nodiscard]] virtual std::string_view get_type() const { return "Model"; }
  [[nodiscard]] virtual const Vocabulary& get_vocabulary() const = 0;
  /// Appends the tokens of one piece.
  virtual void tokenize(std::string_view piece, std::vector<Token>& tokens) const = 0;

  /// Returns the id that the model emits for out-of-vocabulary text, if any.
  [[nodiscard]] virtual std::optional<TokenId> find_unknown_token_id() const {
    return std::nullopt;
  }
  /// Returns text that is no longer than any input text that the token can cover, and is usually
  /// that exact text. Returns an empty string if it is unknown. Used to compute offsets from ids.
  [[nodiscard]] virtual std::string_view get_min_source_text(TokenId /*id*/) const { return {}; }
  /// Returns a model that never matches `ids` in text, or null if this model needs no change.
  [[nodiscard]] virtual std::shared_ptr<const Model> with_ignored_tokens(
      std::span<const TokenId> /*ids*/) const {
    return nullptr;
  }
};

class PostProcessor : public Component {
 public:
  static std::shared_ptr<const PostProcessor> from_json(Json json);
  static std::shared_ptr<const PostProcessor> from_components(Components<PostProcessor> components);
  /// `encodings` has one element per input sequence. The caller concatenates the elements that
  /// remain after the call.
  virtual void process(std::vector<Encoding>& encodings, bool add_special_tokens) const = 0;
  [[nodiscard]] virtual std::size_t count_added_tokens(bool is_pair) const = 0;

  /// Assigns sequence and type ids, calls `process`, and concatenates the result.
  [[nodiscard]] Encoding apply(std::vector<Encoding> encodings, bool add_special_tokens) const;
};

class Decoder : public Component {
 public:
  static std::shared_ptr<const Decoder> from_json(Json json);
  static std::shared_ptr<const Decoder> from_components(Components<Decoder> components);
  /// Replaces `tokens` with text fragments, which are concatenated after the last decoder.
  virtual void decode_chain(std::vector<std::string>& tokens) const = 0;

  [[nodiscard]] std::string decode(std::vector<std::string> tokens) const;
};

}  // namespace tokenmill
