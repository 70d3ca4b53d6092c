#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"
#include "translation/transforms/transforms.h"

namespace tokenmill::translation::transforms {
namespace {

// Inserts a corpus's prefix or suffix words into each side.
class Affix final : public Transform {
 public:
  Affix(bool is_prefix, Profile profile) : is_prefix_(is_prefix), profile_(profile) {}

  [[nodiscard]] Traits get_traits() const override { return {.moves_tokens = true}; }

  [[nodiscard]] Words get_specials(const CorpusOptions& corpus, std::size_t side) const override {
    if (!get_affix_text(corpus, 0) && !get_affix_text(corpus, 1))
      throw OptionError(
          "transforms",
          fmt::format("the transform {0} needs src_{0} or tgt_{0} in each source that has it",
                      is_prefix_ ? "prefix" : "suffix"));
    return get_affix_words(corpus, side);
  }

  bool apply(Example& example, const Context& context) const override {
    // Under profile v3 (OpenNMT-py 3.5), the inferfeats transform leaves no token with the feature
    // label <null>, so an affix word inherits the labels of the adjacent word.
    const bool inherits_labels = profile_ == Profile::kV3 && !example.features.empty() &&
                                 context.corpus.transforms &&
                                 std::ranges::contains(*context.corpus.transforms, "inferfeats");
    for (std::size_t side = 0; side < example.get_sides().size(); ++side) {
      TrackedWords tracked_words = track_words(example.words[side]);
      auto insert_position = is_prefix_ ? tracked_words.begin() : tracked_words.end();
      const std::size_t adjacent_index = is_prefix_ ? 0 : tracked_words.size() - 1;
      const std::size_t origin = inherits_labels ? adjacent_index : Example::kNoOrigin;
      for (const std::string_view word : get_affix_words(context.corpus, side))
        insert_position = tracked_words.insert(insert_position, {word, origin}) + 1;
      example.replace_words(side, tracked_words);
    }
    return true;
  }

  void undo(Example& example, const CorpusOptions& corpus) const override {
    for (std::size_t side = 0; side < example.get_sides().size(); ++side) {
      const Words affix_words = get_affix_words(corpus, side);
      const TrackedWords tracked_words = track_words(example.words[side]);
      if (affix_words.size() > tracked_words.size()) continue;
      const std::span words(tracked_words);
      const std::size_t remaining_count = tracked_words.size() - affix_words.size();
      if (std::ranges::equal(
              is_prefix_ ? words.first(affix_words.size()) : words.last(affix_words.size()),
              affix_words, {}, &Example::TrackedWord::word))
        example.replace_words(
            side, is_prefix_ ? words.last(remaining_count) : words.first(remaining_count));
    }
  }

 private:
  [[nodiscard]] const std::optional<std::string>& get_affix_text(const CorpusOptions& corpus,
                                                                 std::size_t side) const {
    return is_prefix_ ? corpus.sides[side].prefix : corpus.sides[side].suffix;
  }
  [[nodiscard]] Words get_affix_words(const CorpusOptions& corpus, std::size_t side) const {
    Words words;
    if (const auto& text = get_affix_text(corpus, side)) split_words(*text, words);
    return words;
  }

  bool is_prefix_;
  Profile profile_;
};

}  // namespace

TransformPointer make_prefix(const TransformSetup& setup) {
  return std::make_shared<Affix>(/*is_prefix=*/true, setup.settings.profile);
}
TransformPointer make_suffix(const TransformSetup& setup) {
  return std::make_shared<Affix>(/*is_prefix=*/false, setup.settings.profile);
}

}  // namespace tokenmill::translation::transforms
