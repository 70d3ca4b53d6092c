#include <utf8proc.h>

#include "text/utf8.h"
#include "translation/transforms/transforms.h"

namespace tokenmill::translation::transforms {
namespace {

// Returns true if `token` has a character that matches Python's \w.
bool has_word_character(std::string_view token) {
  for (std::size_t offset = 0; offset < token.size();) {
    const char32_t code_point = utf8::decode_next(token, offset);
    const char category = *utf8proc_category_string(static_cast<utf8proc_int32_t>(code_point));
    if (category == 'L' || category == 'N' || code_point == '_') return true;
  }
  return false;
}

// Expands per-word labels to subwords, for text that was segmented beforehand. The built-in subword
// transforms already keep labels aligned.
class InferFeats final : public Transform {
 public:
  explicit InferFeats(const TransformSetup& setup)
      : marker_(setup.options.reversible_tokenization),
        profile_(setup.settings.profile),
        keeps_punctuation_labels_(setup.options.prior_tokenization || profile_ == Profile::kV3) {}

  [[nodiscard]] Traits get_traits() const override {
    return {.version = get_profile_version(profile_)};
  }

  bool apply(Example& example, const Context& /*context*/) const override {
    const Words& tokens = example.get_src();
    for (Words& labels : example.features) {
      if (labels.size() != tokens.size() && !expand_labels(tokens, labels)) continue;
      for (std::size_t index = 0; !keeps_punctuation_labels_ && index < tokens.size(); ++index) {
        if (!has_word_character(tokens[index])) labels[index] = kNullLabel;
      }
    }
    return true;
  }

 private:
  // Returns false, and leaves `labels` unchanged, unless there is exactly one label per word.
  bool expand_labels(const Words& tokens, Words& labels) const {
    Words token_labels;
    std::size_t word_count = 0;
    for (std::size_t index = 0; index < tokens.size(); ++index) {
      word_count += starts_word(tokens, index, marker_) ? 1 : 0;
      if (word_count > labels.size()) return false;
      token_labels.push_back(labels[word_count - 1]);
    }
    if (word_count != labels.size()) return false;
    labels = std::move(token_labels);
    return true;
  }

  TransformOptions::SubwordMarker marker_;
  Profile profile_;
  // If false, a token with no word character gets `kNullLabel` instead of its word's label.
  bool keeps_punctuation_labels_;
};

}  // namespace

TransformPointer make_inferfeats(const TransformSetup& setup) {
  return std::make_shared<InferFeats>(setup);
}

}  // namespace tokenmill::translation::transforms
