#include "tokenizer/directory/tokenizer_classes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tokenizer/directory/class_selection.h"
#include "tokenizer/model_directory.h"
#include "tokenizer/models/bpe.h"
#include "tokenizer/sequence.h"

namespace tokenmill {
namespace {

// The JSON of each component of a stage, in order.
using Stage = std::vector<std::string>;

constexpr std::string_view kQwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen35Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
// The split pattern of Tekken, Mistral's byte-level tokenizer.
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr const char* kNfc = R"({"type":"NFC"})";

std::string format_split(std::string_view pattern) {
  return fmt::format(
      R"({{"type":"Split","pattern":{{"Regex":{}}},"behavior":"Isolated","invert":false}})",
      to_json(pattern));
}

std::string format_byte_level(bool add_prefix_space, bool use_regex) {
  return fmt::format(
      R"({{"type":"ByteLevel","add_prefix_space":{},"trim_offsets":true,"use_regex":{}}})",
      add_prefix_space, use_regex);
}

// Returns comparison keys for the stage's components. They omit "trim_offsets", which does not
// affect ids.
template <class Component>
Stage get_comparison_keys(const std::shared_ptr<const Component>& stage) {
  Stage descriptions;
  for (const auto& component : flatten_components(stage)) {
    const JsonDocument document(to_json(component), "a component");
    std::string& description = descriptions.emplace_back();
    document.get_root().for_each_member([&](std::string_view key, Json value) {
      if (key != "trim_offsets") description += fmt::format("{}={} ", key, value.dump());
    });
  }
  return descriptions;
}

template <class Component>
std::shared_ptr<const Component> build_stage(std::string_view list_key, const Stage& components) {
  if (components.empty()) return nullptr;
  const std::string json =
      components.size() == 1
          ? components[0]
          : fmt::format(R"({{"type":"Sequence","{}":[{}]}})", list_key, fmt::join(components, ","));
  return Component::from_json(JsonDocument(json, "the tokenizer class").get_root());
}

// Returns whether `stage` was replaced. A stage that is equivalent to `components` is kept, so that
// the tokenizer keeps its fingerprint and its cached plan.
template <class Component>
bool replace_stage(std::shared_ptr<const Component>& stage, std::string_view list_key,
                   const Stage& components) {
  auto replacement = build_stage<Component>(list_key, components);
  if (get_comparison_keys(replacement) == get_comparison_keys(stage)) return false;
  stage = std::move(replacement);
  return true;
}

// Returns whether the normalizer or the pre-tokenizer changed. Also clears the model's `dropout`
// and `ignore_merges`, because the tokenizer classes of transformers pass neither option to the
// model.
bool set_bpe_pipeline(Definition& definition, const Stage& normalizers,
                      const Stage& pre_tokenizers) {
  const auto& model = dynamic_cast<const Bpe&>(*definition.model);
  if (model.get_options().ignore_merges || !model.is_deterministic())
    definition.model = model.with_plain_merging();
  const bool has_new_normalizer = replace_stage(definition.normalizer, "normalizers", normalizers);
  return replace_stage(definition.pre_tokenizer, "pretokenizers", pre_tokenizers) ||
         has_new_normalizer;
}

void set_metaspace_decoder(Definition& definition, bool strips_prefix) {
  Stage decoders{R"({"type":"Replace","pattern":{"String":"▁"},"content":" "})",
                 R"({"type":"ByteFallback"})", R"({"type":"Fuse"})"};
  if (strips_prefix) decoders.emplace_back(R"({"type":"Strip","content":" ","start":1,"stop":0})");
  replace_stage(definition.decoder, "decoders", decoders);
}

void set_metaspace_pipeline(Json config, std::string_view prepend_scheme, Definition& definition) {
  const bool add_prefix_space = config.get("add_prefix_space", true);
  const std::string metaspace =
      fmt::format(R"({{"type":"Metaspace","replacement":"▁","prepend_scheme":"{}","split":false}})",
                  add_prefix_space ? prepend_scheme : "never");
  if (set_bpe_pipeline(definition, {}, {metaspace}))
    set_metaspace_decoder(definition, add_prefix_space);
}

void override_llama(Json config, Definition& definition) {
  set_metaspace_pipeline(config, config.get("legacy", false) ? "always" : "first", definition);
}

void override_code_llama(Json config, Definition& definition) {
  set_metaspace_pipeline(config, "first", definition);
}

void override_gemma(Json /*config*/, Definition& definition) {
  // GemmaTokenizer splits at spaces after its normalizer has replaced every space, which is
  // equivalent to having no pre-tokenizer. So a definition that has none is left without one.
  Stage pre_tokenizers;
  if (definition.pre_tokenizer) {
    pre_tokenizers.emplace_back(
        R"({"type":"Split","pattern":{"String":" "},"behavior":"MergedWithPrevious","invert":false})");
  }
  if (set_bpe_pipeline(definition, {R"({"type":"Replace","pattern":{"String":" "},"content":"▁"})"},
                       pre_tokenizers))
    set_metaspace_decoder(definition, /*strips_prefix=*/false);
}

// After a split, add_prefix_space would insert a space before every piece, so the tokenizer file's
// pipeline is kept if that option is set.
void set_split_pipeline(Json config, const std::string& split, bool use_regex,
                        Definition& definition) {
  if (!config.get("add_prefix_space", false))
    set_bpe_pipeline(definition, {kNfc},
                     {split, format_byte_level(/*add_prefix_space=*/false, use_regex)});
}

void override_qwen2(Json config, Definition& definition) {
  set_split_pipeline(config, format_split(kQwen2Pattern), /*use_regex=*/false, definition);
}

void override_qwen35(Json config, Definition& definition) {
  set_split_pipeline(config, format_split(kQwen35Pattern), /*use_regex=*/false, definition);
}

void override_cohere(Json config, Definition& definition) {
  set_split_pipeline(config, R"({"type":"Digits","individual_digits":true})", /*use_regex=*/true,
                     definition);
}

void override_gpt2(Json config, Definition& definition) {
  set_bpe_pipeline(definition, {},
                   {format_byte_level(config.get("add_prefix_space", false), /*use_regex=*/true)});
}

void override_gpt_neox(Json config, Definition& definition) {
  set_bpe_pipeline(definition, {kNfc},
                   {format_byte_level(config.get("add_prefix_space", false), /*use_regex=*/true)});
}

void override_bert(Json config, Definition& definition) {
  replace_stage(
      definition.normalizer, "normalizers",
      {fmt::format(
          R"({{"type":"BertNormalizer","clean_text":true,"handle_chinese_chars":{},"strip_accents":{},"lowercase":{}}})",
          config.get("tokenize_chinese_chars", true), to_json(config.find<bool>("strip_accents")),
          config.get("do_lower_case", true))});
  replace_stage(definition.pre_tokenizer, "pretokenizers", {R"({"type":"BertPreTokenizer"})"});
}

void override_t5(Json /*config*/, Definition& definition) {
  Stage normalizers;
  for (const auto& normalizer : flatten_components(definition.normalizer)) {
    std::string json = to_json(normalizer);
    if (normalizers.empty() && json.starts_with(R"({"type":"Precompiled")"))
      normalizers.push_back(std::move(json));
  }
  replace_stage(definition.normalizer, "normalizers", normalizers);
  replace_stage(
      definition.pre_tokenizer, "pretokenizers",
      {R"({"type":"WhitespaceSplit"})",
       R"({"type":"Metaspace","replacement":"▁","prepend_scheme":"always","split":true})"});
}

using enum TokenizerClass::Vocabulary;
constexpr std::string_view kEndOfText = "<|endoftext|>";
constexpr std::array<TokenizerClass, 11> kClasses{{
    {"LlamaTokenizer", kMetaspaceBpe, {"<s>", "</s>", "<unk>"}, override_llama},
    {"CodeLlamaTokenizer", kMetaspaceBpe, {"<s>", "</s>", "<unk>"}, override_code_llama},
    {"GemmaTokenizer",
     kMetaspaceBpe,
     {"<bos>", "<eos>", "<unk>", "", "<pad>", "", "<mask>"},
     override_gemma},
    {"Qwen2Tokenizer",
     kByteLevelBpe,
     {"", kEndOfText, kEndOfText, "", kEndOfText},
     override_qwen2,
     /*resets_special_tokens=*/true},
    {"Qwen3_5Tokenizer",
     kByteLevelBpe,
     {"", kEndOfText, kEndOfText, "", kEndOfText},
     override_qwen35},
    {"CohereTokenizer",
     kByteLevelBpe,
     {"<BOS_TOKEN>", "<|END_OF_TURN_TOKEN|>", "<UNK>", "<SEP>", "<PAD>", "<CLS>", "<MASK_TOKEN>"},
     override_cohere},
    {"GPT2Tokenizer", kByteLevelBpe, {kEndOfText, kEndOfText, kEndOfText}, override_gpt2},
    {"GPTNeoXTokenizer",
     kByteLevelBpe,
     {kEndOfText, kEndOfText, kEndOfText, "", "<|padding|>"},
     override_gpt_neox},
    {"RobertaTokenizer",
     kByteLevelBpe,
     {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"},
     override_gpt2},
    {"BertTokenizer",
     kWordPiece,
     {"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"},
     override_bert},
    {"T5Tokenizer", kUnigram, {"", "</s>", "<unk>", "", "<pad>"}, override_t5},
}};

std::optional<TokenizerClass::Vocabulary> classify_vocabulary(const Definition& definition) {
  if (definition.model->get_type() == "WordPiece") return kWordPiece;
  const bool has_metaspace = definition.model->get_vocabulary().find_id("▁").has_value();
  if (definition.model->get_type() == "Unigram" && has_metaspace) return kUnigram;
  const auto* model = dynamic_cast<const Bpe*>(definition.model.get());
  if (model == nullptr || model->has_affixes()) return std::nullopt;
  constexpr std::string_view kByteLevel = R"("type":"ByteLevel")";
  if (to_json(definition.pre_tokenizer).contains(kByteLevel) ||
      to_json(definition.decoder).contains(kByteLevel))
    return kByteLevelBpe;
  return has_metaspace ? std::optional(kMetaspaceBpe) : std::nullopt;
}

}  // namespace

std::optional<std::string_view> TokenizerClass::find_default_token(std::string_view role) const {
  for (std::size_t index = 0; index < default_tokens.size(); ++index) {
    if (ModelDirectory::kStandardTokenNames[index] == role && !default_tokens[index].empty())
      return default_tokens[index];
  }
  return std::nullopt;
}

const TokenizerClass* select_tokenizer_class(Json tokenizer_config, Json model_config,
                                             const Definition& file_definition) {
  const auto* match = std::ranges::find(kClasses, select_class_name(tokenizer_config, model_config),
                                        &TokenizerClass::name);
  return match != kClasses.end() && match->vocabulary == classify_vocabulary(file_definition)
             ? match
             : nullptr;
}

void apply_mistral_regex_fix(Json tokenizer_config, Json model_config, Definition& definition) {
  constexpr std::size_t kVocabularySizeThreshold = 100'000;
  if (!tokenizer_config.get("fix_mistral_regex", false) ||
      !is_mistral_saved_by_transformers_4(model_config) ||
      definition.model->get_vocabulary().size() <= kVocabularySizeThreshold ||
      classify_vocabulary(definition) != kByteLevelBpe)
    return;
  Stage pre_tokenizers;
  for (const auto& component : flatten_components(definition.pre_tokenizer))
    pre_tokenizers.push_back(to_json(component));
  if (pre_tokenizers.size() > 1) pre_tokenizers.erase(pre_tokenizers.begin());
  pre_tokenizers.insert(pre_tokenizers.begin(), format_split(kTekkenPattern));
  replace_stage(definition.pre_tokenizer, "pretokenizers", pre_tokenizers);
}

}  // namespace tokenmill
