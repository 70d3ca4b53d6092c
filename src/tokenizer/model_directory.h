#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/json/json.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

struct TokenizerClass;

/// A special token that has a role, such as "bos_token".
struct NamedToken {
  std::string name;
  /// `token.content` is empty if `is_null`.
  AddedToken token;
  /// True if the model states that it has no such token.
  bool is_null = false;
  /// The name of the file that declares the token, or "the tokenizer class". The string has static
  /// storage duration.
  std::string_view source;
};

/// The Jinja source of the templates that `apply_chat_template` chooses between.
struct ChatTemplates {
  std::optional<std::string> default_template;
  std::optional<std::string> tool_template;

  /// Reads a Jinja file, or a JSON file that holds templates, such as `chat_template.json`.
  static ChatTemplates from_file(const std::string& path);
};

/// A tokenizer file and the files beside it, resolved as transformers' AutoTokenizer resolves them.
/// Not thread-safe.
class ModelDirectory {
 public:
  /// The roles that every transformers tokenizer has, in the order in which transformers adds their
  /// tokens.
  static constexpr std::array<std::string_view, 7> kStandardTokenNames{
      "bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"};

  /// Returns the relative path of every file that is read besides the tokenizer file. A copy or a
  /// download of a model must include each one that exists.
  static std::span<const std::string_view> get_file_names();

  /// `tokenizer_path` is a path that `Tokenizer::from_file` accepts.
  explicit ModelDirectory(std::string tokenizer_path);

  [[nodiscard]] const std::string& get_tokenizer_path() const { return tokenizer_path_; }

  /// Returns the tokenizer file's pipeline. If that file is a `tokenizer.json`, adds those tokens
  /// of the other files whose declared ids continue without a gap from its largest id.
  Tokenizer load_text_tokenizer();
  /// Returns the tokenizer that AutoTokenizer builds: every declared token is added, and the
  /// tokenizer class replaces parts of the pipeline. The file's pipeline is kept if the class is
  /// for another kind of vocabulary, or if `add_prefix_space` would insert a space before every
  /// piece.
  Tokenizer load_chat_tokenizer();

  /// Returns the named tokens that the files declare.
  [[nodiscard]] const std::vector<NamedToken>& get_declared_tokens() const {
    return declared_tokens_;
  }
  /// Returns the declared token with this name, or null.
  [[nodiscard]] const NamedToken* find_declared_token(std::string_view name) const;
  /// As `find_declared_token`, but falls back on the default of the tokenizer class, and then on a
  /// `special_tokens_map.json` that transformers skips. May load the tokenizer.
  std::optional<NamedToken> resolve_token(std::string_view name);
  /// Returns the EOS piece of a SentencePiece model that has one.
  [[nodiscard]] std::optional<std::string> find_sentencepiece_eos() const;

  [[nodiscard]] ChatTemplates read_chat_templates() const;

 private:
  [[nodiscard]] std::optional<std::string> find_text(std::string_view file_name) const;
  // An absent file is read as an empty object.
  [[nodiscard]] JsonDocument parse_file(std::string_view file_name) const;
  // Adds the special tokens of `file` to `declared_tokens_` and `extra_tokens_`.
  void declare_tokens(Json file, std::string_view file_name);
  // Returns the added tokens that tokenizer_config.json or added_tokens.json declares with an id.
  [[nodiscard]] std::map<TokenId, AddedToken> read_tokens_by_id(
      const Definition& file_definition) const;
  [[nodiscard]] std::vector<AddedToken> list_special_tokens(const TokenizerClass* tokenizer_class,
                                                            const Definition& definition) const;
  // Returns the tokenizer as the tokenizer file alone defines it, which is loaded once.
  const Tokenizer& load_file_tokenizer();
  const TokenizerClass* select_class();

  std::string tokenizer_path_;
  std::string directory_;
  // The content of each of `get_file_names` that exists.
  std::map<std::string_view, std::string> files_;
  JsonDocument tokenizer_config_;
  std::vector<NamedToken> declared_tokens_;
  // The special tokens that have no role.
  std::vector<AddedToken> extra_tokens_;
  std::optional<Tokenizer> file_tokenizer_;
};

}  // namespace tokenmill
