#include "tokenizer/engine.h"

#include <algorithm>

#include "tokenizer/plan/aligner.h"
#include "tokenizer/plan/encoder.h"

namespace tokenmill {
namespace {

Definition keep_stages_through_model(Definition definition) {
  return {.normalizer = std::move(definition.normalizer),
          .pre_tokenizer = std::move(definition.pre_tokenizer),
          .model = std::move(definition.model),
          .added_tokens = std::move(definition.added_tokens)};
}

bool is_stage_deterministic(const Component* stage) {
  return stage == nullptr || stage->is_deterministic();
}

}  // namespace

Engine::PlanWithoutSpecialTokens::PlanWithoutSpecialTokens(const Engine& engine)
    : stages(engine.stages) {
  std::vector<TokenId> special_ids;
  for (const AddedToken& token : stages.added_tokens) {
    if (token.was_special) special_ids.push_back(token.id);
  }
  stages.model = stages.model->with_ignored_tokens(special_ids);
  if (stages.model) plan.emplace(stages, engine.segmenter, PlanArchive::get_disabled());
}

Engine::Engine(Definition definition)
    : stages(keep_stages_through_model(std::move(definition))),
      segmenter(stages),
      has_plan_(!stages.pre_tokenizer || stages.pre_tokenizer->get_steps()),
      is_deterministic_(is_stage_deterministic(stages.normalizer.get()) &&
                        is_stage_deterministic(stages.pre_tokenizer.get()) &&
                        stages.model->is_deterministic()) {}

bool Engine::has_same_stages(const Definition& definition) const {
  return definition.normalizer == stages.normalizer &&
         definition.pre_tokenizer == stages.pre_tokenizer && definition.model == stages.model &&
         definition.added_tokens == stages.added_tokens;
}

const Plan* Engine::get_plan(PlanArchive& archive) const {
  return has_plan_ ? &plan_.get(stages, segmenter, archive) : nullptr;
}

const Plan* Engine::get_plan_without_special_tokens() const {
  if (!has_plan_) return nullptr;
  const auto& restricted_plan = plan_without_special_tokens_.get(*this).plan;
  return restricted_plan ? &*restricted_plan : get_plan();
}

void Engine::align_with_reference_path(std::string_view text, bool parse_special,
                                       AlignedTokens& out) const {
  // A custom pre-tokenizer may retain its pieces and query the surrounding text, so it gets a copy
  // that owns the text. Only a custom pre-tokenizer makes `has_plan_` false.
  const NormalizedString input_text(text);
  std::vector<Piece> pieces = segmenter.split_into_pieces(
      has_plan_ ? input_text : input_text.to_owned(), stages.normalizer.get(), parse_special);
  if (stages.pre_tokenizer) stages.pre_tokenizer->pre_tokenize(pieces);
  for (const Piece& piece : pieces) out.add_word(piece, *stages.model);
}

AlignedTokens Engine::align(std::span<const std::string> texts, const Request& request) const {
  AlignedTokens out;
  for (std::uint32_t text_index = 0; text_index < texts.size(); ++text_index) {
    const std::size_t first_token_index = out.ids.size();
    if (request.use_reference_path ||
        !align_with_plan(*get_plan(), texts[text_index], request.parse_special, out)) {
      out.truncate(first_token_index);
      out.word_index = 0;
      align_with_reference_path(texts[text_index], request.parse_special, out);
    }
    if (request.offset_unit == OffsetUnit::kChars)
      out.convert_offsets_to_chars(texts[text_index], first_token_index);
    if (!request.is_pretokenized) continue;
    for (Encoding::TokenLocation& location :
         std::span(out.alignment.locations).subspan(first_token_index))
      location.word_index = text_index;
  }
  return out;
}

std::shared_ptr<const TokenSource> Engine::tokenize(std::span<const TextView> views,
                                                    Request request) const {
  std::vector<std::string> texts;
  texts.reserve(views.size());
  Buffer<char> converted;
  std::size_t byte_count = 0;
  for (const TextView view : views)
    byte_count += texts.emplace_back(view.to_utf8(converted)).size();
  const Vocabulary& vocabulary = stages.model->get_vocabulary();

  request.use_reference_path |= !has_plan_ || !is_deterministic_;
  // Offsets are computed now if the reference path is used, or if the caller has read enough
  // earlier offsets (see EagerOffsetBudget). Otherwise they are computed when first read.
  if (request.use_reference_path || offset_budget_.try_consume(byte_count)) {
    AlignedTokens aligned = align(texts, request);
    return std::make_shared<TokenSource>(std::vector(aligned.ids.begin(), aligned.ids.end()),
                                         vocabulary, std::move(aligned.alignment),
                                         [engine = shared_from_this(), byte_count] {
                                           engine->offset_budget_.add_budget(byte_count);
                                         });
  }
  const auto encoder = get_plan()->encoders.acquire(*get_plan());
  const auto ids = encoder->encode_joined(texts, request.parse_special);
  return std::make_shared<TokenSource>(
      std::vector<TokenId>(ids.begin(), ids.end()), vocabulary,
      [engine = shared_from_this(), texts = std::move(texts), request, byte_count] {
        engine->offset_budget_.add_budget(byte_count);
        return engine->align(texts, request).alignment;
      });
}

std::optional<TokenId> Engine::token_to_id(std::string_view token) const {
  const auto added = segmenter.get_content_vocabulary().find_id(token);
  return added ? added : stages.model->get_vocabulary().find_id(token);
}

std::optional<std::string_view> Engine::id_to_token(TokenId id) const {
  const auto added = segmenter.get_normalized_vocabulary().find_token(id);
  return added ? added : stages.model->get_vocabulary().find_token(id);
}

std::size_t Engine::get_id_limit() const {
  return std::max(stages.model->get_vocabulary().get_id_limit(),
                  segmenter.get_content_vocabulary().get_id_limit());
}

}  // namespace tokenmill
