#include "tokenizer/training/tokenizer_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/names.h"
#include "text/utf8.h"
#include "tokenizer/byte_alphabet.h"
#include "tokenizer/training/text_counter.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr EnumNames<4> kDefaultStages{
    R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
        "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
        "model": {"type": "BPE", "vocab": {}, "merges": []}})",
    R"({"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                       "lowercase": false},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 0]},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
        "model": {"type": "WordPiece", "vocab": {}, "unk_token": "[UNK]",
                  "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}})",
    R"({"normalizer": {"type": "Prepend", "prepend": " "},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never"},
        "decoder": {"type": "Sequence", "decoders": [
          {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
          {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
        "model": {"type": "Unigram", "vocab": [["<unk>", 0]], "unk_id": 0, "byte_fallback": true}})",
    R"({"pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {}, "unk_token": "<unk>"}})"};

Definition make_default_stages(ModelType type, const std::vector<std::string>& special_tokens) {
  static const std::array<std::vector<std::string>, 4> kSpecialTokens{
      {{"<|endoftext|>"},
       {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"},
       {"<unk>", "<eos>"},
       {"<unk>", "<eos>"}}};
  Definition stages =
      Definition::from_json(JsonDocument(get_enum_name(type, kDefaultStages), "stages").get_root());
  for (const std::string& content :
       special_tokens.empty() ? kSpecialTokens[static_cast<std::size_t>(type)] : special_tokens)
    stages.added_tokens.push_back({.content = content, .normalized = false, .special = true});
  return stages;
}

using GetTokenId = std::function<TokenId(std::string_view)>;

// Copies a post-processor's JSON, with the id of each token replaced by `get_id(token)`.
void write_renumbered(Json json, const GetTokenId& get_id, JsonWriter& out) {
  if (json.is_array())
    return out.array(
        [&] { json.for_each_item([&](Json item) { write_renumbered(item, get_id, out); }); });
  if (!json.is_object()) return json.write(out);
  out.object([&] {
    json.for_each_member([&](std::string_view key, Json value) {
      out.key(key);
      if (!value.is_array() || (key != "ids" && key != "cls" && key != "sep"))
        return write_renumbered(value, get_id, out);
      out.array([&] {
        if (key != "ids") value.pair()[0].write(out);
        for (const Json token :
             key == "ids" ? json["tokens"].items() : std::vector{value.pair()[0]})
          out.value(get_id(token.string()));
      });
    });
  });
}

void renumber_tokens(Definition& stages, const GetTokenId& get_id) {
  if (stages.padding) stages.padding->token.id = get_id(stages.padding->token.text);
  if (!stages.post_processor) return;
  JsonWriter out;
  write_renumbered(JsonDocument(to_json(*stages.post_processor), "post_processor").get_root(),
                   get_id, out);
  stages.post_processor =
      PostProcessor::from_json(JsonDocument(out.take(), "post_processor").get_root());
}

bool is_byte_level(const Definition& stages) {
  const auto steps = stages.pre_tokenizer ? stages.pre_tokenizer->get_steps() : std::nullopt;
  return steps && std::ranges::any_of(*steps, [](const auto& step) {
           return dynamic_cast<const EncodeBytesStep*>(step.get()) != nullptr;
         });
}

// SentencePiece models encode whole documents but are trained on words, so this adds a word split
// to stages that have none.
void add_word_split(Definition& stages) {
  const training::WordStages compiled(stages);
  const auto& steps = compiled.steps;
  if (!steps || steps->scanner_finds_words || !steps->leading.empty()) return;
  const std::string space = is_byte_level(stages)
                                ? std::string(byte_alphabet::encode_byte(' '))
                                : fmt::format("\\x{{{:x}}}", std::uint32_t{steps->space});
  JsonWriter out;
  out.object([&] {
    out.member("type", "Split");
    out.key("pattern").object([&] { out.member("Regex", fmt::format("{0}*[^{0}]+", space)); });
    out.member("behavior", "Isolated");
    out.member("invert", false);
  });
  const auto split = PreTokenizer::from_json(JsonDocument(out.take(), "split").get_root());
  stages.pre_tokenizer =
      stages.pre_tokenizer ? PreTokenizer::from_components({stages.pre_tokenizer, split}) : split;
}

}  // namespace

TokenizerTemplate::TokenizerTemplate(ModelType type, const std::vector<std::string>& special_tokens)
    : TokenizerTemplate(make_default_stages(type, special_tokens)) {}

TokenizerTemplate::TokenizerTemplate(Definition reference) : stages_(std::move(reference)) {
  const JsonDocument model(to_json(*stages_.model), "model");
  const Json options = model.get_root();
  options["type"].read(trainer_options.type, kModelTypes);
  trainer_options.counts_added_tokens = false;
  trainer_options.continuing_subword_prefix =
      options.find<std::string>("continuing_subword_prefix");
  trainer_options.end_of_word_suffix = options.find<std::string>("end_of_word_suffix");
  if (is_byte_level(stages_)) trainer_options.initial_alphabet = get_byte_level_alphabet();
  if (options.get("byte_fallback", false)) {
    for (int byte = 0; byte < 256; ++byte)
      trainer_options.byte_fallback_tokens.push_back(fmt::format("<0x{:02X}>", byte));
    trainer_options.initial_alphabet += "<x>0123456789ABCDEF";
  }

  std::ranges::copy_if(stages_.added_tokens, std::back_inserter(trainer_options.special_tokens),
                       &AddedToken::special);
  trainer_options.unk_token = options.find<std::string>("unk_token");
  if (const auto id = options.find<TokenId>("unk_id"))
    trainer_options.unk_token = stages_.model->get_vocabulary().find_token(*id);
  if (trainer_options.unk_token) add_special_token(*trainer_options.unk_token);
  // Collects the tokens that padding and the post-processor use. Their id 0 is a placeholder, which
  // `build_definition` replaces.
  renumber_tokens(stages_, [&](std::string_view token) {
    add_special_token(std::string(token));
    return 0;
  });
}

void TokenizerTemplate::add_special_token(const std::string& special_token) {
  if (std::ranges::count(trainer_options.special_tokens, special_token, &AddedToken::content) == 0)
    trainer_options.special_tokens.push_back(
        {.content = special_token, .normalized = false, .special = true});
}

TokenizerTrainer TokenizerTemplate::create_trainer() const {
  if (const std::size_t required_size = utf8::count_chars(trainer_options.initial_alphabet);
      trainer_options.limit_alphabet.value_or(required_size) < required_size)
    throw UsageError(
        fmt::format("limit_alphabet is {}, but this tokenizer needs an alphabet of {} characters "
                    "to encode all text; "
                    "raise or remove `limit_alphabet`",
                    *trainer_options.limit_alphabet, required_size));
  Definition stages = stages_;
  stages.added_tokens.clear();
  stages.add_tokens(trainer_options.special_tokens);
  add_word_split(stages);
  return {std::move(stages), trainer_options};
}

Definition TokenizerTemplate::build_definition(const TrainingResult& result) const {
  if (result.report.byte_count == 0 && result.report.held_out_byte_count > 0)
    throw UsageError(fmt::format("all the text was held out with holdout {}; lower `holdout`",
                                 trainer_options.holdout));
  if (result.report.word_count == 0)
    throw DataError("there is no text to train on: every row is empty");
  if (result.report.base_size > trainer_options.vocab_size)
    throw UsageError(
        fmt::format("vocab_size is {}, but the alphabet and the special tokens need {} ids; raise "
                    "`vocab_size`{}",
                    trainer_options.vocab_size, result.report.base_size,
                    !is_byte_level(stages_) && trainer_options.type != ModelType::kWordLevel
                        ? ", or set `limit_alphabet`"
                        : ""));
  Definition definition = result.definition;
  definition.pre_tokenizer = stages_.pre_tokenizer;
  renumber_tokens(definition, [&](std::string_view token) {
    const auto id = definition.model->get_vocabulary().find_id(token);
    if (!id) throw UsageError("the special tokens must include " + quote(token));
    return *id;
  });
  return definition;
}

}  // namespace tokenmill
