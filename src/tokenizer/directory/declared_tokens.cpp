// Reads the tokens that the files of a model directory declare, and adds them to its tokenizer.

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "tokenizer/directory/model_files.h"
#include "tokenizer/directory/tokenizer_classes.h"
#include "tokenizer/model_directory.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

using namespace model_files;

namespace {

AddedToken make_token(std::string_view content, bool is_special) {
  return {.content = std::string(content), .normalized = !is_special, .special = is_special};
}

// `value` is the token's content, or an object with its content and any of its flags.
AddedToken parse_token(Json value, bool is_special) {
  if (value.is_string()) return make_token(value.string(), is_special);
  is_special = is_special || value.get("special", false);
  return {.content = std::string(value["content"].string()),
          .single_word = value.get("single_word", false),
          .lstrip = value.get("lstrip", false),
          .rstrip = value.get("rstrip", false),
          .normalized = value.get("normalized", !is_special),
          .special = is_special};
}

TokenId parse_id(std::string_view key, Json value) {
  TokenId id = 0;
  const auto [end, error] = std::from_chars(key.begin(), key.end(), id);
  if (error != std::errc() || end != key.end()) value.fail("the key must be a token id");
  return id;
}

// The `content` strings of a definition's added tokens. The definition must outlive this object,
// and must not change while this object exists.
class AddedContents {
 public:
  explicit AddedContents(const Definition& definition) : definition_(definition) {
    for (const AddedToken& token : definition.added_tokens) contents_.insert(token.content);
  }
  [[nodiscard]] bool is_added(std::string_view content) const {
    return contents_.contains(content);
  }
  [[nodiscard]] bool has_id(std::string_view content) const {
    return is_added(content) || definition_.model->get_vocabulary().find_id(content);
  }

 private:
  const Definition& definition_;
  std::set<std::string_view> contents_;
};

// A tokenizer class builds its added tokens from tokenizer_config.json alone. So a reserved token
// that was renamed in that file, but not in tokenizer.json, gets the new content and keeps its id.
void rename_added_tokens(const std::map<TokenId, AddedToken>& tokens_by_id,
                         Definition& definition) {
  const Definition original = definition;
  const AddedContents contents(original);
  std::set<std::string_view> new_contents;
  for (AddedToken& token : definition.added_tokens) {
    const auto declared = tokens_by_id.find(token.id);
    if (declared == tokens_by_id.end() || definition.model->get_vocabulary().find_token(token.id))
      continue;
    const std::string& content = declared->second.content;
    if (!content.empty() && !contents.has_id(content) && new_contents.insert(content).second)
      token.content = content;
  }
}

}  // namespace

void ModelDirectory::declare_tokens(Json file, std::string_view file_name) {
  const auto declare_token = [&](std::string_view name, Json value) {
    const bool is_token = value.is_string() || (value.is_object() && value.find("content"));
    if (!is_token && !value.is_null()) return;
    NamedToken named{.name = std::string(name), .is_null = value.is_null(), .source = file_name};
    if (!named.is_null) named.token = parse_token(value, /*is_special=*/true);
    const auto existing = std::ranges::find(declared_tokens_, name, &NamedToken::name);
    if (existing == declared_tokens_.end()) return declared_tokens_.push_back(std::move(named));
    if (existing->token.content == named.token.content) named.source = existing->source;
    *existing = std::move(named);
  };
  file.for_each_member([&](std::string_view key, Json value) {
    if (key.ends_with("_token")) declare_token(key, value);
  });
  auto list = file.find("extra_special_tokens");
  if (list && list->is_object()) list->for_each_member(declare_token);
  if (!list || !list->is_array() || list->size() == 0) {
    list = extra_tokens_.empty() ? file.find("additional_special_tokens") : std::nullopt;
  }
  if (list)
    list->for_each_item(
        [&](Json item) { extra_tokens_.push_back(parse_token(item, /*is_special=*/true)); });
}

const NamedToken* ModelDirectory::find_declared_token(std::string_view name) const {
  const auto match = std::ranges::find(declared_tokens_, name, &NamedToken::name);
  return match == declared_tokens_.end() ? nullptr : &*match;
}

std::optional<NamedToken> ModelDirectory::resolve_token(std::string_view name) {
  if (const NamedToken* declared = find_declared_token(name)) return *declared;
  NamedToken named{.name = std::string(name)};
  const TokenizerClass* tokenizer_class = select_class();
  const auto content = tokenizer_class ? tokenizer_class->find_default_token(name) : std::nullopt;
  if (content && load_file_tokenizer().token_to_id(*content)) {
    named.token = make_token(*content, /*is_special=*/true);
    named.source = "the tokenizer class";
    return named;
  }
  const JsonDocument map = parse_file(kSpecialTokensMap);
  const auto value = map.get_root().find(name);
  if (!value) return std::nullopt;
  named.token = parse_token(*value, /*is_special=*/true);
  named.source = kSpecialTokensMap;
  return named;
}

std::map<TokenId, AddedToken> ModelDirectory::read_tokens_by_id(
    const Definition& file_definition) const {
  std::map<TokenId, AddedToken> tokens;
  if (const auto decoder = tokenizer_config_.get_root().find("added_tokens_decoder")) {
    decoder->for_each_member([&](std::string_view key, Json value) {
      tokens[parse_id(key, value)] = parse_token(value, /*is_special=*/false);
    });
    return tokens;
  }
  std::set<std::string_view> special_contents;
  for (const NamedToken& named : declared_tokens_) special_contents.insert(named.token.content);
  for (const AddedToken& token : extra_tokens_) special_contents.insert(token.content);
  parse_file(kAddedTokens).get_root().for_each_member([&](std::string_view content, Json id) {
    tokens[id.as<TokenId>()] = make_token(content, special_contents.contains(content));
  });
  // added_tokens.json has no flags, so tokenizer.json takes precedence over it.
  for (const AddedToken& token : file_definition.added_tokens) tokens.erase(token.id);
  return tokens;
}

// Returns the special tokens in the order in which transformers assigns ids to those that have no
// id yet.
std::vector<AddedToken> ModelDirectory::list_special_tokens(const TokenizerClass* tokenizer_class,
                                                            const Definition& definition) const {
  const AddedContents contents(definition);
  std::vector<AddedToken> tokens;
  // A default token of the tokenizer class may be missing from `definition`, and the model then has
  // no embedding for it. Such a token is kept only if it precedes a declared token that also has no
  // id yet, because it shifts the id that the declared token receives.
  std::size_t required_token_count = 0;
  const auto add_declared = [&](const AddedToken& token) {
    if (token.content.empty()) return;
    tokens.push_back(token);
    if (!contents.has_id(token.content)) required_token_count = tokens.size();
  };
  std::vector<std::size_t> missing_default_indices;
  for (const std::string_view name : kStandardTokenNames) {
    const auto content = tokenizer_class ? tokenizer_class->find_default_token(name) : std::nullopt;
    if (const NamedToken* declared = find_declared_token(name)) {
      add_declared(declared->token);
    } else if (content) {
      if (!contents.has_id(*content)) missing_default_indices.push_back(tokens.size());
      tokens.push_back(make_token(*content, /*is_special=*/true));
    }
  }
  for (const NamedToken& named : declared_tokens_) {
    if (!std::ranges::contains(kStandardTokenNames, named.name)) add_declared(named.token);
  }
  std::ranges::for_each(extra_tokens_, add_declared);
  for (const std::size_t index : missing_default_indices | std::views::reverse) {
    if (index >= required_token_count)
      tokens.erase(tokens.begin() + static_cast<std::ptrdiff_t>(index));
  }
  return tokens;
}

const TokenizerClass* ModelDirectory::select_class() {
  return select_tokenizer_class(tokenizer_config_.get_root(), parse_file(kModelConfig).get_root(),
                                load_file_tokenizer().get_definition());
}

Tokenizer ModelDirectory::load_text_tokenizer() {
  const Tokenizer& tokenizer = load_file_tokenizer();
  const bool is_tokenizer_json = tokenizer_path_ == directory_ ||
                                 tokenizer_path_ == "tokenizer.json" ||
                                 tokenizer_path_.ends_with("/tokenizer.json");
  if (!is_tokenizer_json) return tokenizer;
  Definition definition = tokenizer.get_definition();
  const std::size_t id_limit = tokenizer.get_id_limit();
  std::vector<AddedToken> new_tokens;
  for (const auto& [id, token] : read_tokens_by_id(definition)) {
    if (id == id_limit + new_tokens.size() && !tokenizer.token_to_id(token.content))
      new_tokens.push_back(token);
  }
  if (new_tokens.empty()) return tokenizer;
  definition.add_tokens(new_tokens);
  // A vocabulary with gaps makes `add_tokens` choose ids that differ from the declared ids. The
  // tokenizer is then returned without the new tokens.
  Tokenizer extended = tokenizer.with(std::move(definition));
  return extended.get_id_limit() == id_limit + new_tokens.size() ? extended : tokenizer;
}

Tokenizer ModelDirectory::load_chat_tokenizer() {
  const Json config = tokenizer_config_.get_root();
  const auto versioned_files = config.find("fast_tokenizer_files");
  if (versioned_files && versioned_files->size() > 0 &&
      !std::ranges::any_of(versioned_files->items(),
                           [&](Json name) { return tokenizer_path_.ends_with(name.string()); })) {
    versioned_files->fail("the model has versioned tokenizer files; pass the path of one of them");
  }

  const Tokenizer& tokenizer = load_file_tokenizer();
  const TokenizerClass* tokenizer_class = select_class();
  Definition definition = tokenizer.get_definition();
  const auto tokens_by_id = read_tokens_by_id(definition);
  if (tokenizer_class != nullptr) {
    tokenizer_class->override_pipeline(config, definition);
    rename_added_tokens(tokens_by_id, definition);
  }
  apply_mistral_regex_fix(config, parse_file(kModelConfig).get_root(), definition);
  definition.add_tokens(tokens_by_id | std::views::values | std::ranges::to<std::vector>());

  std::vector<AddedToken> special_tokens = list_special_tokens(tokenizer_class, definition);
  const Definition definition_snapshot = definition;
  const AddedContents contents(definition_snapshot);
  std::set<std::string> special_contents;
  // A token keeps the flags with which it was first added.
  std::erase_if(special_tokens, [&](const AddedToken& token) {
    return !special_contents.insert(token.content).second || contents.is_added(token.content);
  });
  definition.add_tokens(special_tokens);
  if (tokenizer_class != nullptr && tokenizer_class->resets_special_tokens) {
    for (AddedToken& token : definition.added_tokens) {
      if (special_contents.contains(token.content))
        token.single_word = token.lstrip = token.rstrip = false;
    }
  }
  return tokenizer.with(std::move(definition));
}

}  // namespace tokenmill
