#include "registry/recipe_templates.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "recipe/documented_yaml.h"
#include "tokenmill/base/error.h"
#include "tokenmill/fields/chat/chat_field.h"
#include "tokenmill/fields/text/text_field.h"
#include "tokenmill/fields/value/value_field.h"
#include "tokenmill/tabular/features_field.h"
#include "tokenmill/translation/words_field.h"

namespace tokenmill {
namespace {

Recipe make_template_recipe(std::string_view kind) {
  const TextFieldOptions text{.tokenizer = "openai-community/gpt2"};
  if (kind == "text")
    return {.sources = {{"corpus", {"data/*.jsonl"}}}, .fields = {text}, .output = {"out/corpus"}};
  if (kind == "translation") {
    return {.sources = {{.name = "train",
                         .files = {{"src", "data/train.src"}, {"tgt", "data/train.tgt"}}},
                        {.name = "valid",
                         .files = {{"src", "data/valid.src"}, {"tgt", "data/valid.tgt"}}}},
            .fields = {WordsFieldOptions{.transforms = {"filtertoolong"}}},
            .output = {"out/translation"}};
  }
  if (kind == "chat")
    return {.sources = {{"chats", {"data/*.jsonl"}}},
            .fields = {ChatFieldOptions{.tokenizer = "Qwen/Qwen3-8B"}},
            .output = {"out/chats"}};
  if (kind == "features") {
    return {.sources = {{"table", {"data/*.csv"}}},
            .fields = {ValueFieldOptions{.name = "id", .dtype = ValueType::kString},
                       ValueFieldOptions{.name = "y", .dtype = ValueType::kInt64},
                       FeaturesFieldOptions()},
            .output = {"out/features"}};
  }
  if (kind != "table")
    throw UsageError(fmt::format("no recipe of the kind {}; use one of {}", quote(kind),
                                 fmt::join(list_template_kinds(), ", ")));
  return {.sources = {{"table", {"data/*.csv"}}},
          .fields = {text, ValueFieldOptions{.name = "id", .dtype = ValueType::kString},
                     ValueFieldOptions{.name = "label", .dtype = ValueType::kInt64}},
          .validation = {.fraction = 0.1},
          .output = {"out/table"}};
}

}  // namespace

std::vector<std::string_view> list_template_kinds() {
  return {"text", "chat", "table", "features", "translation"};
}

std::string generate_recipe_template(std::string_view kind) {
  return to_documented_yaml(make_template_recipe(kind), /*includes_defaults=*/true);
}

}  // namespace tokenmill
