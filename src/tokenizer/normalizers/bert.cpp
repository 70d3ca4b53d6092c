#include <cstring>

#include "text/unicode/char_maps.h"
#include "text/unicode/normal_form.h"
#include "text/unicode/unicode_tables.h"
#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill::normalizers {
namespace {

using unicode::is_in;

// Maps whitespace to a space, drops the characters that BERT removes, and pads a Chinese character
// with spaces.
constexpr auto kBertCharMapper = [](char32_t code_point, std::string_view bytes, char* out) {
  *out = ' ';
  if (!is_in<unicode::kChineseForBert>(code_point))
    return out + (is_in<unicode::kRemovedByBert>(code_point) ? 0 : 1);
  // A Chinese character has three or four bytes.
  std::memcpy(out + 1, bytes.data(), 3);
  out[bytes.size()] = bytes.back();
  out[bytes.size() + 1] = ' ';
  return out + bytes.size() + 2;
};

class Bert final : public CharwiseNormalizer {
 public:
  explicit Bert(Json json)
      : clean_text_(json["clean_text"].boolean()),
        handle_chinese_chars_(json["handle_chinese_chars"].boolean()),
        strip_accents_(json.find<bool>("strip_accents")),
        lowercase_(json["lowercase"].boolean()),
        mapped_char_finder_(
            (clean_text_ ? get_cleaned_chars() : CharSet()) |
            (handle_chinese_chars_ ? CharSet(unicode::kChineseForBert) : CharSet())) {}

  void normalize(NormalizedString& text) const override {
    static const CharFinder accents{CharSet(unicode::kAccentForBert)};
    // Tabs and newlines are so frequent that one pass over all bytes is faster than a search.
    if (clean_text_ && !text.is_tracking_offsets()) {
      Rewrite::map_bytes(text, [](char byte) {
        return (byte == '\t') | (byte == '\n') | (byte == '\r') ? ' ' : byte;
      });
    }
    map_chars(text, mapped_char_finder_, kBertCharMapper);
    if (should_strip_accents()) {
      get_nfd().apply(text);
      remove_chars(text, accents);
    }
    if (lowercase_) lowercase(text);
  }

  [[nodiscard]] bool can_split(SplitContext& context) const override {
    const char32_t next_char = utf8::decode_at(context.right.get_text(), 0);
    const bool separates_combining_marks =
        get_nfd().is_stable(next_char) && !is_in<unicode::kRemovedByBert>(next_char);
    return (separates_combining_marks || !should_strip_accents()) &&
           CharwiseNormalizer::can_split(context);
  }

  void write_json(JsonWriter& out) const override {
    write_component(out, "BertNormalizer", "clean_text", clean_text_, "handle_chinese_chars",
                    handle_chinese_chars_, "strip_accents", strip_accents_, "lowercase",
                    lowercase_);
  }

 private:
  static const NormalForm& get_nfd() { return NormalForm::get(NormalForm::Kind::kNfd); }
  static CharSet get_cleaned_chars() {
    return (CharSet(unicode::kRemovedByBert) | CharSet(unicode::kWhitespace)) &
           ~CharSet::from_code_point(' ');
  }
  [[nodiscard]] bool should_strip_accents() const { return strip_accents_.value_or(lowercase_); }

  bool clean_text_;
  bool handle_chinese_chars_;
  std::optional<bool> strip_accents_;
  bool lowercase_;
  CharFinder mapped_char_finder_;
};

}  // namespace

Pointer make_bert(Json json) { return std::make_shared<Bert>(json); }

}  // namespace tokenmill::normalizers
