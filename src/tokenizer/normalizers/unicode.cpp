#include <algorithm>

#include "base/names.h"
#include "text/unicode/normal_form.h"
#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill::normalizers {
namespace {

constexpr EnumNames<4> kForms{"NFC", "NFD", "NFKC", "NFKD"};

class Unicode final : public Normalizer {
 public:
  explicit Unicode(Json json)
      : kind_(static_cast<NormalForm::Kind>(json["type"].choice(kForms))),
        form_(NormalForm::get(kind_)) {}

  void normalize(NormalizedString& text) const override { form_.apply(text); }

  bool can_split(SplitContext& context) const override {
    const auto is_stable = [&](const NormalizedString& side) {
      return std::ranges::all_of(utf8::decode(side.get_text()),
                                 [&](char32_t code_point) { return form_.is_stable(code_point); });
    };
    // A combining mark just after `context` could change the last character of `context.right`, so
    // that character is removed from the context.
    const std::string_view right = context.right.get_text();
    const std::size_t last_char_offset = utf8::floor_char_boundary(right, right.size() - 1);
    if (last_char_offset == 0 || !is_stable(context.left) || !is_stable(context.right))
      return false;
    context.right = context.right.slice({0, last_char_offset});
    return true;
  }

  void write_json(JsonWriter& out) const override {
    write_component(out, get_enum_name(kind_, kForms));
  }

 private:
  NormalForm::Kind kind_;
  const NormalForm& form_;
};

}  // namespace

Pointer make_unicode(Json json) { return std::make_shared<Unicode>(json); }

}  // namespace tokenmill::normalizers
