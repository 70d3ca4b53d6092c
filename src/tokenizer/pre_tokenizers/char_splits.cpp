// The pre-tokenizers that split at the characters of a set.

#include <functional>

#include "text/unicode/unicode_tables.h"
#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenizer/pre_tokenizers/pre_tokenizers.h"

namespace tokenmill::pre_tokenizers {
namespace {

using enum SplitBehavior;

class CharSplitPreTokenizer final : public SteppedPreTokenizer {
 public:
  using Splits = std::initializer_list<std::pair<CharSet, SplitBehavior>>;

  CharSplitPreTokenizer(Splits splits, std::function<void(JsonWriter&)> write)
      : write_(std::move(write)) {
    for (const auto& [chars, behavior] : splits)
      add_step<SplitStep>(SplitRule{Pattern::from_char_set(chars), {behavior}});
  }
  void write_json(JsonWriter& out) const override { write_(out); }

 private:
  std::function<void(JsonWriter&)> write_;
};

template <class... Members>
Pointer make_char_split(CharSplitPreTokenizer::Splits splits, std::string_view type,
                        const Members&... members) {
  return std::make_shared<CharSplitPreTokenizer>(
      splits, [=](JsonWriter& out) { write_component(out, type, members...); });
}

CharSet get_whitespace_chars() { return CharSet(unicode::kWhitespace); }
CharSet get_punctuation_chars() { return CharSet(unicode::kPunctuation); }

}  // namespace

Pointer make_bert(Json /*json*/) {
  return make_char_split({{get_whitespace_chars(), kRemoved}, {get_punctuation_chars(), kIsolated}},
                         "BertPreTokenizer");
}

Pointer make_char_delimiter(Json json) {
  const std::string delimiter = read_single_char(json["delimiter"]);
  return make_char_split({{CharSet::from_code_point(utf8::decode_at(delimiter, 0)), kRemoved}},
                         "CharDelimiterSplit", "delimiter", delimiter);
}

Pointer make_digits(Json json) {
  const bool individual = json["individual_digits"].boolean();
  return make_char_split({{CharSet(unicode::kNumeric), individual ? kIsolated : kContiguous}},
                         "Digits", "individual_digits", individual);
}

Pointer make_punctuation(Json json) {
  const auto behavior_json = json.find("behavior");
  const auto behavior =
      behavior_json ? static_cast<SplitBehavior>(behavior_json->choice(kBehaviors)) : kIsolated;
  return make_char_split({{get_punctuation_chars(), behavior}}, "Punctuation", "behavior",
                         get_enum_name(behavior, kBehaviors));
}

Pointer make_whitespace(Json /*json*/) {
  return make_char_split(
      {{get_whitespace_chars(), kRemoved}, {CharSet(unicode::kWord), kContiguous}}, "Whitespace");
}

Pointer make_whitespace_split(Json /*json*/) {
  return make_char_split({{get_whitespace_chars(), kRemoved}}, "WhitespaceSplit");
}

}  // namespace tokenmill::pre_tokenizers
