#include "tokenmill/tokenizer/definition.h"

#include <ankerl/unordered_dense.h>

#include <algorithm>

#include "base/names.h"
#include "tokenizer/loading.h"
#include "tokenizer/models/models.h"

namespace tokenmill {
namespace {

constexpr EnumNames<1> kVersions{"1.0"};

template <class Kind>
std::shared_ptr<const Kind> read_optional_stage(Json json, std::string_view key) {
  const auto stage = json.find(key);
  return stage ? Kind::from_json(*stage) : nullptr;
}

}  // namespace

AddedToken AddedToken::from_json(Json json) {
  return {.content = std::string(json["content"].string()),
          .single_word = json["single_word"].boolean(),
          .lstrip = json["lstrip"].boolean(),
          .rstrip = json["rstrip"].boolean(),
          .normalized = json["normalized"].boolean(),
          .special = json["special"].boolean()};
}

void AddedToken::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("id", id);
    out.member("content", content);
    out.member("single_word", single_word);
    out.member("lstrip", lstrip);
    out.member("rstrip", rstrip);
    out.member("normalized", normalized);
    out.member("special", special);
  });
}

Definition Definition::from_json(Json json) {
  return read_definition(json, PlanArchive::get_disabled());
}

Definition read_definition(Json json, PlanArchive& archive) {
  if (!json.find("model")) json.fail("this is not a tokenizer.json: it has no \"model\"");
  if (const auto version = json.find("version")) static_cast<void>(version->choice(kVersions));
  Definition definition{
      .normalizer = read_optional_stage<Normalizer>(json, "normalizer"),
      .pre_tokenizer = read_optional_stage<PreTokenizer>(json, "pre_tokenizer"),
      .model = models::make_model(json["model"], archive),
      .post_processor = read_optional_stage<PostProcessor>(json, "post_processor"),
      .decoder = read_optional_stage<Decoder>(json, "decoder")};
  if (const auto value = json.find("truncation"))
    definition.truncation = Truncation::from_json(*value);
  if (const auto value = json.find("padding")) definition.padding = Padding::from_json(*value);
  std::vector<AddedToken> parsed_tokens;
  if (const auto list = json.find("added_tokens")) {
    list->for_each_item([&](Json item) { parsed_tokens.push_back(AddedToken::from_json(item)); });
  }
  definition.add_tokens(parsed_tokens);
  return definition;
}

void Definition::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("version", kVersions[0]);
    out.member("truncation", truncation);
    out.member("padding", padding);
    out.member("added_tokens", added_tokens);
    out.member("normalizer", normalizer);
    out.member("pre_tokenizer", pre_tokenizer);
    out.member("post_processor", post_processor);
    out.member("decoder", decoder);
    out.member("model", model);
  });
}

std::size_t Definition::add_tokens(std::span<const AddedToken> tokens) {
  const Vocabulary& vocabulary = model->get_vocabulary();
  ankerl::unordered_dense::map<std::string, std::size_t> index_by_content;
  auto next_id = static_cast<TokenId>(vocabulary.size());
  for (const AddedToken& existing_token : added_tokens) {
    index_by_content.emplace(existing_token.content, index_by_content.size());
    next_id = std::max(next_id, existing_token.id + 1);
  }
  std::size_t changed_count = 0;
  for (AddedToken token : tokens) {
    if (token.content.empty()) continue;
    const auto [entry, is_new] = index_by_content.emplace(token.content, added_tokens.size());
    if (is_new) {
      const auto id = vocabulary.find_id(token.content);
      added_tokens.push_back({.id = id ? *id : next_id++});
    }
    AddedToken& stored_token = added_tokens[entry->second];
    token.id = stored_token.id;
    token.was_special = token.special || stored_token.was_special;
    changed_count += stored_token == token ? 0 : 1;
    stored_token = std::move(token);
  }
  std::ranges::stable_sort(added_tokens, {}, &AddedToken::id);
  return changed_count;
}

}  // namespace tokenmill
