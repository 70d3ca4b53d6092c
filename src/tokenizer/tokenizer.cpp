#include "tokenmill/tokenizer/tokenizer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.h"
#include "tokenizer/compiled_state.h"
#include "tokenizer/plan/batch.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// The fixed cost of encoding or decoding one text, in the unit of `parallel_for`'s size estimates.
constexpr std::size_t kPerTextCost = 16;

// Runs `processor` on one placeholder token, and returns the ids that it adds around that token.
// Returns nullopt if `processor` throws DataError, or does more than add a prefix and a suffix.
std::optional<AffixIds> find_affix_ids(const PostProcessor* processor) {
  constexpr TokenId kPlaceholderId = UINT32_MAX;
  if (processor == nullptr) return AffixIds{};
  const auto run_processor = [&](bool add_special_tokens) {
    return processor
        ->apply({Encoding::from_special_tokens({kPlaceholderId}, {}, 0)}, add_special_tokens)
        .ids();
  };
  try {
    const std::vector<TokenId> ids = run_processor(/*add_special_tokens=*/true);
    if (std::ranges::count(ids, kPlaceholderId) != 1 ||
        run_processor(/*add_special_tokens=*/false) != std::vector{kPlaceholderId})
      return std::nullopt;
    const auto placeholder = std::ranges::find(ids, kPlaceholderId);
    return AffixIds{{ids.begin(), placeholder}, {placeholder + 1, ids.end()}};
  } catch (const DataError&) {
    return std::nullopt;  // The processor throws again when a text is encoded.
  }
}

std::size_t estimate_input_cost(const EncodeInput& input) {
  std::size_t cost = 0;
  for (const auto& sequence : input.sequences) {
    for (const TextView& text : sequence) cost += text.unit_count + kPerTextCost;
  }
  return cost;
}

}  // namespace

Tokenizer::CompiledState::CompiledState(Definition source_definition, const CompiledState* previous)
    : definition(std::move(source_definition)),
      affix_ids(find_affix_ids(definition.post_processor.get())) {
  if (!definition.model) throw UsageError("a tokenizer needs a model");
  const bool has_same_engine = previous != nullptr && previous->engine->has_same_stages(definition);
  engine = has_same_engine ? previous->engine : std::make_shared<Engine>(definition);
  const bool has_same_decode_table =
      has_same_engine && previous->definition.decoder == definition.decoder;
  lazy_decode_table =
      has_same_decode_table ? previous->lazy_decode_table : std::make_shared<Lazy<DecodeTable>>();
}

Tokenizer::Tokenizer(Definition definition)
    : compiled_(std::make_shared<CompiledState>(std::move(definition), nullptr)) {}

Tokenizer Tokenizer::with(Definition definition) const {
  return Tokenizer(std::make_shared<const CompiledState>(std::move(definition), compiled_.get()));
}

const Definition& Tokenizer::get_definition() const { return compiled_->definition; }
const std::optional<AffixIds>& Tokenizer::get_affix_ids() const { return compiled_->affix_ids; }

EncodingOptions Tokenizer::get_default_options() const {
  return {.truncation = get_definition().truncation, .padding = get_definition().padding};
}

Encoding Tokenizer::encode(const EncodeInput& input, const EncodingOptions& options) const {
  std::vector<Encoding> sequences;
  for (const auto& texts : input.sequences) {
    const Engine::Request request{input.is_pretokenized, options.parse_special_tokens,
                                  options.offset_unit, options.use_reference_path};
    sequences.emplace_back(compiled_->engine->tokenize(texts, request),
                           /*type_id=*/sequences.size());
  }
  return post_process(std::move(sequences), options);
}

Encoding Tokenizer::post_process(std::vector<Encoding> sequences,
                                 const EncodingOptions& options) const {
  if (sequences.empty() || sequences.size() > 2)
    throw UsageError(fmt::format("an input must have 1 or 2 sequences, got {}", sequences.size()));
  const PostProcessor* processor = get_definition().post_processor.get();
  const bool is_pair = sequences.size() == 2;
  if (options.truncation) {
    const bool adds_special_tokens = processor != nullptr && options.add_special_tokens;
    options.truncation->apply(sequences,
                              adds_special_tokens ? processor->count_added_tokens(is_pair) : 0);
  }
  for (std::size_t index = 0; is_pair && processor == nullptr && index < 2; ++index)
    sequences[index].set_sequence_id(index);
  Encoding encoding = processor != nullptr
                          ? processor->apply(std::move(sequences), options.add_special_tokens)
                          : Encoding::merge(std::move(sequences));
  if (options.padding) options.padding->apply({&encoding, 1});
  return encoding;
}

std::vector<Encoding> Tokenizer::encode_batch(std::span<const EncodeInput> inputs,
                                              const EncodingOptions& options) const {
  std::vector<Encoding> encodings(inputs.size());
  parallel_for(
      inputs.size(), options.thread_count,
      [&](std::size_t index) { return estimate_input_cost(inputs[index]); },
      [&](std::size_t index) { encodings[index] = encode(inputs[index], options); });
  if (options.padding) options.padding->apply(encodings);
  return encodings;
}

Buffer<TokenId> Tokenizer::encode_ids(TextView text, IdOptions options) const {
  IdBatch batch;
  encode_batch_ids({&text, 1}, options, batch);
  return std::move(batch.ids);
}

void Tokenizer::encode_batch_ids(std::span<const TextView> texts, IdOptions options,
                                 IdBatch& out) const {
  out.clear();
  const Engine& engine = *compiled_->engine;
  const Plan* plan =
      options.parse_special_tokens ? engine.get_plan() : engine.get_plan_without_special_tokens();
  if (const auto& affix_ids = get_affix_ids(); affix_ids && plan != nullptr) {
    static const AffixIds kNoAffixes;
    return encode_ids_with_plan(*plan, texts, options.add_special_tokens ? *affix_ids : kNoAffixes,
                                options, out);
  }
  std::vector<EncodeInput> inputs;
  inputs.reserve(texts.size());
  for (const TextView text : texts) inputs.push_back({{{text}}});
  const EncodingOptions encoding_options{.add_special_tokens = options.add_special_tokens,
                                         .parse_special_tokens = options.parse_special_tokens,
                                         .offset_unit = OffsetUnit::kBytes,
                                         .thread_count = options.thread_count};
  for (const Encoding& encoding : encode_batch(inputs, encoding_options)) {
    out.ids.append(encoding.ids());
    out.finish_text();
  }
}

std::optional<std::size_t> Tokenizer::find_split_offset(std::string_view text,
                                                        std::size_t start_offset) const {
  const Plan* plan = get_affix_ids() ? compiled_->engine->get_plan() : nullptr;
  return plan != nullptr ? plan->steps.find_split_offset(text, start_offset) : std::nullopt;
}

std::string Tokenizer::decode(std::span<const TokenId> ids, bool skip_special_tokens) const {
  return compiled_->get_decode_table().decode(ids, skip_special_tokens);
}

std::vector<std::string> Tokenizer::decode_batch(const IdBatch& batch, bool skip_special_tokens,
                                                 std::size_t thread_count) const {
  const DecodeTable& table = compiled_->get_decode_table();
  std::vector<std::string> texts(batch.size());
  parallel_for(
      batch.size(), thread_count,
      [&](std::size_t index) { return batch[index].size() + kPerTextCost; },
      [&](std::size_t index) { texts[index] = table.decode(batch[index], skip_special_tokens); });
  return texts;
}

std::optional<TokenId> Tokenizer::token_to_id(std::string_view token) const {
  return compiled_->engine->token_to_id(token);
}
std::optional<std::string_view> Tokenizer::id_to_token(TokenId id) const {
  return compiled_->engine->id_to_token(id);
}

std::size_t Tokenizer::get_vocab_size(bool with_added_tokens) const {
  const Vocabulary& vocabulary = get_definition().model->get_vocabulary();
  const auto is_missing_from_model = [&](const AddedToken& token) {
    return !vocabulary.find_id(token.content);
  };
  return vocabulary.size() +
         (with_added_tokens
              ? std::ranges::count_if(get_definition().added_tokens, is_missing_from_model)
              : 0);
}

std::size_t Tokenizer::get_id_limit() const {
  std::size_t limit = compiled_->engine->get_id_limit();
  // The post-processor may add ids that are in no vocabulary. An empty sequence yields only the
  // added ids.
  for (const TokenId id : post_process({{}}, {}).ids())
    limit = std::max<std::size_t>(limit, id + 1);
  return limit;
}

}  // namespace tokenmill
