#include "translation/transforms/subwords.h"

#include <fmt/format.h>

#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "translation/transforms/placeholders.h"

namespace tokenmill::translation::transforms {
namespace {

using Segmenters = std::vector<std::shared_ptr<const Segmenter>>;

class SubwordTransform final : public Transform {
 public:
  SubwordTransform(Segmenters segmenters, Profile profile)
      : segmenters_(std::move(segmenters)), profile_(profile) {}

  [[nodiscard]] Traits get_traits() const override {
    return {.is_random = segmenters_.front()->is_random() || segmenters_.back()->is_random(),
            .moves_tokens = true,
            .counter_names = {"words", "subwords"},
            .version = get_profile_version(profile_)};
  }

  bool apply(Example& example, const Context& context) const override {
    thread_local TrackedWords subwords;
    for (std::size_t side = 0; side < example.get_sides().size(); ++side) {
      subwords.clear();
      const Segmenter::Context segmenter_context{
          .arena = example.arena,
          .random = context.random,
          .needs_origins = side == 0 && !example.features.empty()};
      if (profile_ == Profile::kV3) {
        segment_with_placeholders(*segmenters_.at(side), example.words[side], segmenter_context,
                                  subwords);
      } else {
        segmenters_.at(side)->segment(example.words[side], segmenter_context, subwords);
      }
      context.counts[0] += example.words[side].size();
      context.counts[1] += subwords.size();
      example.replace_words(side, subwords);
    }
    return true;
  }

  // A restored source word gets the feature labels of its first subword whose label in feature 0 is
  // not kNullLabel, or else those of its last subword.
  void undo(Example& example, const CorpusOptions& /*corpus*/) const override {
    for (std::size_t side = 0; side < example.get_sides().size(); ++side) {
      std::string text;
      // For each byte of `text`, the index of the subword that produced it.
      std::vector<std::size_t> origins;
      for (std::size_t subword_index = 0; const std::string_view subword : example.words[side]) {
        if (profile_ == Profile::kV3) {
          decode_with_placeholders(*segmenters_.at(side), example.words[side], subword_index, text);
        } else {
          segmenters_.at(side)->append_decoded(subword, text);
        }
        origins.resize(text.size(), subword_index++);
      }
      const std::string_view stored_text = example.store_word(utf8::replace_invalid(text));
      Words words;
      const bool preserves_whitespace =
          profile_ == Profile::kV3 && (side == 1 || example.features.empty());
      (preserves_whitespace ? split_at_spaces : split_words)(stored_text, words);
      TrackedWords tracked_words;
      for (const std::string_view word : words) {
        const auto get_origin = [&](const char* byte) {
          return origins[std::min<std::size_t>(byte - stored_text.data(), origins.size() - 1)];
        };
        std::size_t origin_index = get_origin(word.begin());
        while (side == 0 && !example.features.empty() &&
               origin_index < get_origin(word.end() - 1) &&
               example.features[0][origin_index] == kNullLabel)
          ++origin_index;
        tracked_words.push_back({word, origin_index});
      }
      example.replace_words(side, tracked_words);
    }
  }

 private:
  Segmenters segmenters_;
  Profile profile_;
};

Segmenter::AllowedSubwords read_allowed_subwords(const TransformSetup& setup,
                                                 const TransformOptions::Side& side) {
  Segmenter::AllowedSubwords allowed;
  if (!side.subword_vocab || side.vocab_threshold == 0) return allowed;
  const std::string& path = *side.subword_vocab;
  for (const auto& [token, count] :
       TokenCounts::from_text(setup.read_file(path), path, Profile::kV2, side.vocab_threshold)
           .entries) {
    if (count >= side.vocab_threshold) allowed.emplace(token);
  }
  if (allowed.empty())
    throw DataError(
        fmt::format("{}: no subword has a count of at least {}; lower `src_vocab_threshold` or "
                    "`tgt_vocab_threshold`",
                    path, side.vocab_threshold));
  return allowed;
}

}  // namespace

TransformPointer make_subwords(const TransformSetup& setup,
                               std::shared_ptr<const Segmenter> (*load)(const Segmenter::Setup&)) {
  constexpr std::array kModelOptions{"src_subword_model", "tgt_subword_model"};
  constexpr std::array kAlphaOptions{"src_subword_alpha", "tgt_subword_alpha"};
  constexpr std::array kNbestOptions{"src_subword_nbest", "tgt_subword_nbest"};
  constexpr std::int64_t kMaxNbest = 512;
  const auto& options = setup.options.sides;
  Segmenters segmenters;
  Segmenter::AllowedSubwords source_allowed;
  for (std::size_t side = 0; side < (setup.settings.is_lm() ? 1U : 2U); ++side) {
    const TransformOptions::Side& side_options = options[side];
    if (!(side_options.subword_alpha >= 0 && side_options.subword_alpha <= 1))
      throw OptionError(kAlphaOptions[side],
                        fmt::format("{} must be from 0 to 1, got {}", kAlphaOptions[side],
                                    side_options.subword_alpha));
    if (side_options.subword_nbest > kMaxNbest)
      throw OptionError(kNbestOptions[side],
                        fmt::format("{} must be at most {}, or -1 for all, got {}",
                                    kNbestOptions[side], kMaxNbest, side_options.subword_nbest));
    const Segmenter::AllowedSubwords allowed = read_allowed_subwords(setup, side_options);
    if (side == 0) source_allowed = allowed;
    const bool shares_model = setup.settings.share_vocab && allowed == source_allowed;
    const auto& path = options[shares_model ? 0 : side].subword_model;
    if (!path)
      throw OptionError(kModelOptions[side],
                        fmt::format("a subword transform needs {}", kModelOptions[side]));
    const bool reuses_source_segmenter = side == 1 && shares_model &&
                                         side_options.subword_alpha == options[0].subword_alpha &&
                                         side_options.subword_nbest == options[0].subword_nbest;
    segmenters.push_back(reuses_source_segmenter
                             ? segmenters[0]
                             : load({setup.read_file(*path), *path, allowed, side_options}));
  }
  return std::make_shared<SubwordTransform>(std::move(segmenters), setup.settings.profile);
}

}  // namespace tokenmill::translation::transforms
