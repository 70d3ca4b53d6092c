#include "tokenizer/plan/fused_steps.h"

#include <algorithm>

#include "text/utf8.h"
#include "tokenizer/normalizers/normalizers.h"
#include "tokenizer/sequence.h"

namespace tokenmill {
namespace {

using StepSpan = std::span<const std::shared_ptr<const Step>>;

// Returns true if a step adds its prefix only at the start of the whole text.
bool has_first_only_prefix(StepSpan steps) {
  return std::ranges::any_of(steps, [](const auto& step) {
    const auto* prefix = dynamic_cast<const PrefixStep*>(step.get());
    return prefix != nullptr && prefix->is_first_only();
  });
}

// SentencePiece-style files replace spaces by a marker in the normalizer. As a pre-tokenizer step,
// the replacement can be deferred until a cache miss.
void defer_space_replacement(const Definition& definition, const Segmenter& segmenter,
                             std::shared_ptr<const Normalizer>& normalizer,
                             PreTokenizer::Steps& steps) {
  Components<Normalizer> stages = flatten_components(normalizer);
  const auto marker =
      stages.empty() ? std::nullopt : normalizers::find_space_replacement(*stages.back());
  if (!marker) return;
  const bool affects_added_tokens =
      std::ranges::any_of(definition.added_tokens, [&](const AddedToken& token) {
        const std::string_view token_text =
            segmenter.get_normalized_vocabulary().find_token(token.id).value_or("");
        return token.normalized && (token.lstrip || token.rstrip || token.single_word ||
                                    token_text.contains(utf8::encode(*marker)));
      });
  if (affects_added_tokens) return;
  stages.pop_back();
  normalizer = stages.empty() ? nullptr : Normalizer::from_components(std::move(stages));
  steps.insert(steps.begin(), std::make_shared<ReplaceSpacesStep>(*marker));
}

// Fuses `[replace spaces] [prefix] [split...]` at the start of `steps`. Returns false if the
// remaining steps cannot run after the scanner.
bool try_fuse_steps(StepSpan steps, FusedSteps& fused, PlanArchive& archive) {
  const auto marker_step = pop_front_if_type<ReplaceSpacesStep>(steps);
  const char32_t space = marker_step ? marker_step->get_marker() : ' ';
  const auto prefix = pop_front_if_type<PrefixStep>(steps);
  if (prefix && prefix->get_marker() != space) return false;

  std::vector<Scanner::Rule> rules;
  std::vector<StepSpan> steps_after_rule;
  StepSpan steps_without_scanner = steps;
  while (const auto split = pop_front_if_type<SplitStep>(steps)) {
    const SplitRule& rule = split->get_rule();
    if (rules.empty() && space != ' ' && !rule.delimiter_policy.invert &&
        rule.pattern.is_literal(" ")) {
      // All spaces are already replaced, so this split never matches.
      steps_without_scanner = steps;
      continue;
    }
    if (!rule.pattern.get_ast()) break;
    rules.push_back({*rule.pattern.get_ast(), rule.delimiter_policy});
    steps_after_rule.push_back(steps);
  }
  std::optional<Scanner> scanner;
  const auto compile = [&] { return Scanner::compile(rules, space); };
  while (!rules.empty() && !(scanner = archive.get_or_build(compile))) rules.pop_back();

  StepSpan rest = scanner ? steps_after_rule[rules.size() - 1] : steps_without_scanner;
  StepSpan steps_after_byte_level = rest;
  pop_front_if_type<EncodeBytesStep>(steps_after_byte_level);
  // Without a scanner the pieces are whole texts, which would never hit a cache.
  if (has_first_only_prefix(rest) || (!scanner && !steps_after_byte_level.empty())) return false;

  fused.prefix = prefix;
  fused.space = space;
  fused.scanner_finds_words = scanner.has_value();
  if (scanner) fused.scanner = *std::move(scanner);
  if (marker_step) fused.trailing.push_back(marker_step);
  fused.trailing.append_range(rest);
  return true;
}

std::optional<FusedSteps::SpaceMarking> detect_space_marking(StepSpan steps) {
  const auto marker_step = pop_front_if_type<ReplaceSpacesStep>(steps);
  if (!marker_step) return std::nullopt;
  const std::string marker = utf8::encode(marker_step->get_marker());
  const auto prefix = pop_front_if_type<PrefixStep>(steps);
  const auto split = pop_front_if_type<SplitStep>(steps);
  const auto splits_before_markers = [&](const SplitRule& rule) {
    return rule.pattern.is_literal(marker) && !rule.delimiter_policy.invert &&
           rule.delimiter_policy.behavior == SplitBehavior::kMergedWithNext;
  };
  if (!steps.empty() || (prefix && prefix->get_marker() != marker_step->get_marker()) ||
      (split && !splits_before_markers(split->get_rule())))
    return std::nullopt;
  return {{marker, prefix != nullptr}};
}

}  // namespace

FusedSteps::FusedSteps(const Definition& definition, const Segmenter& segmenter,
                       PlanArchive& archive)
    : segmenter(segmenter), normalizer(definition.normalizer) {
  PreTokenizer::Steps steps;
  if (definition.pre_tokenizer) steps = definition.pre_tokenizer->get_steps().value();
  defer_space_replacement(definition, segmenter, normalizer, steps);
  for (StepSpan rest = steps; !try_fuse_steps(rest, *this, archive); rest = rest.subspan(1))
    leading.push_back(rest[0]);
  space_marking = detect_space_marking(trailing);
  tracks_offsets = has_first_only_prefix(steps) && (normalizer || !leading.empty());
}

std::optional<std::size_t> FusedSteps::find_split_offset(std::string_view text,
                                                         std::size_t from) const {
  constexpr std::size_t kContextSize = 16;
  // Ordinary text has a split point within a word or two; other text is not worth a long search.
  constexpr std::size_t kMaxSearchDistance = 4096;
  if (!leading.empty()) return std::nullopt;
  for (std::size_t offset = std::max(from, kContextSize);
       offset < from + kMaxSearchDistance && offset + kContextSize < text.size(); ++offset) {
    if (utf8::is_continuation_byte(text[offset])) continue;
    const std::string_view left =
        IndexRange{std::min(offset, utf8::ceil_char_boundary(text, offset - kContextSize)), offset}
            .slice(text);
    const std::string_view right =
        IndexRange{offset, utf8::floor_char_boundary(text, offset + kContextSize)}.slice(text);
    if (left.empty() || right.empty() || utf8::find_invalid(left) || utf8::find_invalid(right)) {
      return std::nullopt;
    }
    SplitContext context{NormalizedString(left), NormalizedString(right)};
    if (!segmenter.can_split(context, normalizer.get())) continue;
    const std::string_view before = context.left.get_text();
    if (scanner.can_split(utf8::decode_before(before, before.size()),
                          utf8::decode_at(context.right.get_text(), 0))) {
      return offset;
    }
  }
  return std::nullopt;
}

std::size_t FusedSteps::find_scanner_split(std::string_view segment, std::size_t from) const {
  if (from >= segment.size()) return segment.size();
  std::size_t offset = utf8::ceil_char_boundary(segment, from);
  for (char32_t before = utf8::decode_before(segment, offset); offset < segment.size();) {
    const std::size_t split_offset = offset;
    const char32_t after = utf8::decode_next(segment, offset);
    if (scanner.can_split(before, after)) return split_offset;
    before = after;
  }
  return segment.size();
}

}  // namespace tokenmill
