#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/text/text_view.h"
#include "tokenmill/tokenizer/definition.h"
#include "tokenmill/tokenizer/encoding.h"
#include "tokenmill/tokenizer/ids.h"
#include "tokenmill/tokenizer/lengths.h"

namespace tokenmill {

/// Options for the methods that return only ids. Those methods never truncate or pad.
struct IdOptions {
  /// Whether to add the post-processor's tokens, such as BOS.
  bool add_special_tokens = true;
  /// Whether the text of a special token becomes that token, or stays ordinary text.
  bool parse_special_tokens = true;
  /// 0 uses every core.
  std::size_t thread_count = 1;
  /// Whether the first text starts at an offset that `find_split_offset` returned.
  bool continues_text = false;
};

enum class OffsetUnit : std::uint8_t { kBytes, kChars };

/// Options for the methods that return an Encoding.
struct EncodingOptions {
  bool add_special_tokens = true;
  bool parse_special_tokens = true;
  std::optional<Truncation> truncation;
  std::optional<Padding> padding;
  OffsetUnit offset_unit = OffsetUnit::kBytes;
  std::size_t thread_count = 1;
  /// Bypasses the plan and runs the definition's stages one by one. This path is slow, and is the
  /// reference that the plan is tested against.
  bool use_reference_path = false;
};

/// One or two sequences. Each is one text or, if `is_pretokenized`, a list of words.
struct EncodeInput {
  std::vector<std::vector<TextView>> sequences;
  bool is_pretokenized = false;
};

/// The ids that the post-processor adds before and after a single text.
struct AffixIds {
  std::vector<TokenId> prefix;
  std::vector<TokenId> suffix;
};

/// A definition and its plan, which is the optimized form that is compiled from the definition.
/// Immutable, cheap to copy and thread-safe. Encoding throws DataError for text that is not valid
/// Unicode.
class Tokenizer {
 public:
  explicit Tokenizer(Definition definition);
  /// Loads a `tokenizer.json`, a directory that contains one, or a SentencePiece `.model`. The plan
  /// of a large tokenizer is cached in the directory that the environment variable TOKENMILL_CACHE
  /// names (an empty value disables the cache), or else in the user's XDG cache directory.
  static Tokenizer from_file(const std::string& path);
  /// `name` identifies `json` in error messages.
  static Tokenizer from_json(std::string_view json, const std::string& name = "tokenizer");
  /// Loads a tiktoken rank file. `pattern` is its split pattern, or the name of a tiktoken
  /// encoding, such as "cl100k_base". With a name, `special_tokens` defaults to the special tokens
  /// of that encoding.
  static Tokenizer from_tiktoken(
      const std::string& path, std::string_view pattern,
      const std::optional<std::map<std::string, TokenId>>& special_tokens = {});

  [[nodiscard]] const Definition& get_definition() const;
  /// Returns a tokenizer for `definition` that shares each of this tokenizer's tables that is also
  /// valid for `definition`.
  [[nodiscard]] Tokenizer with(Definition definition) const;

  /// Returns options with the definition's truncation and padding.
  [[nodiscard]] EncodingOptions get_default_options() const;
  [[nodiscard]] Encoding encode(TextView text) const {
    return encode({{{text}}}, get_default_options());
  }
  [[nodiscard]] Encoding encode(const EncodeInput& input, const EncodingOptions& options) const;
  [[nodiscard]] std::vector<Encoding> encode_batch(std::span<const EncodeInput> inputs,
                                                   const EncodingOptions& options) const;
  /// Truncates one or two sequences, adds the special tokens, and pads.
  [[nodiscard]] Encoding post_process(std::vector<Encoding> sequences,
                                      const EncodingOptions& options) const;

  [[nodiscard]] Buffer<TokenId> encode_ids(TextView text, IdOptions options = {}) const;
  /// Replaces the contents of `out`, and reuses its memory.
  void encode_batch_ids(std::span<const TextView> texts, IdOptions options, IdBatch& out) const;

  /// Returns an offset at or shortly after `start_offset` at which `text` can be split, so that
  /// encoding the two parts separately produces the same ids as encoding the whole text. `text` may
  /// be the middle of a document, and need not be valid UTF-8.
  [[nodiscard]] std::optional<std::size_t> find_split_offset(std::string_view text,
                                                             std::size_t start_offset) const;

  /// Skips ids that are not in the vocabulary, as `tokenizers` does.
  [[nodiscard]] std::string decode(std::span<const TokenId> ids,
                                   bool skip_special_tokens = true) const;
  [[nodiscard]] std::vector<std::string> decode_batch(const IdBatch& batch,
                                                      bool skip_special_tokens = true,
                                                      std::size_t thread_count = 1) const;

  [[nodiscard]] std::optional<TokenId> token_to_id(std::string_view token) const;
  [[nodiscard]] std::optional<std::string_view> id_to_token(TokenId id) const;
  /// Returns the number of distinct tokens.
  [[nodiscard]] std::size_t get_vocab_size(bool with_added_tokens = true) const;
  /// Returns one more than the largest id that encoding can produce.
  [[nodiscard]] std::size_t get_id_limit() const;
  /// Returns nullopt if the post-processor does more than add a prefix and a suffix.
  [[nodiscard]] const std::optional<AffixIds>& get_affix_ids() const;

 private:
  friend class DecodeStream;
  struct CompiledState;
  explicit Tokenizer(std::shared_ptr<const CompiledState> compiled)
      : compiled_(std::move(compiled)) {}

  std::shared_ptr<const CompiledState> compiled_;
};

/// Returns the directory that holds a tokenizer's related files, such as its config. `path` is a
/// file or a directory.
std::string get_tokenizer_directory(const std::string& path);
/// Returns whether `from_file` treats a file with this name as a SentencePiece model.
bool is_sentencepiece_path(const std::string& path);

}  // namespace tokenmill
