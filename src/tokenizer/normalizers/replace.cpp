#include "text/utf8.h"
#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill::normalizers {
namespace {

// Returns every character that `node` can match. A lookahead counts as matching all characters.
CharSet collect_matchable_chars(const RegexNode& node) {
  if (node.kind == RegexNode::Kind::kLookahead || node.kind == RegexNode::Kind::kNegativeLookahead)
    return ~CharSet();
  CharSet matchable_chars = node.chars;
  for (const RegexNode& child : node.children)
    matchable_chars = matchable_chars | collect_matchable_chars(child);
  return matchable_chars;
}

class Replace final : public Normalizer {
 public:
  explicit Replace(Json json) : source_(json["pattern"]), content_(json["content"].string()) {
    const auto& syntax = source_.pattern.get_ast();
    matchable_chars_ =
        syntax && !syntax->can_match_empty() ? collect_matchable_chars(*syntax) : ~CharSet();
  }

  void normalize(NormalizedString& text) const override {
    replace_matches(text, source_.pattern, content_);
  }

  // No match spans a character that is not in `matchable_chars_`.
  [[nodiscard]] bool can_split(SplitContext& context) const override {
    const auto find_trimmed_end = [&](std::string_view text) {
      std::size_t end = text.size();
      while (end > 0 && matchable_chars_.contains(utf8::decode_before(text, end)))
        end = utf8::floor_char_boundary(text, end - 1);
      return end;
    };
    const std::size_t end = find_trimmed_end(context.right.get_text());
    if (end == 0 || find_trimmed_end(context.left.get_text()) < context.left.get_text().size())
      return false;
    context.right = context.right.slice({0, end});
    normalize(context.right);
    normalize(context.left);
    return true;
  }

  void write_json(JsonWriter& out) const override {
    write_component(out, "Replace", "pattern", source_, "content", content_);
  }

  [[nodiscard]] std::optional<char32_t> find_space_replacement() const {
    if (source_.text != " " || utf8::count_chars(content_) != 1) return std::nullopt;
    return utf8::decode_at(content_, 0);
  }

 private:
  PatternSource source_;
  std::string content_;
  CharSet matchable_chars_;
};

}  // namespace

std::optional<char32_t> find_space_replacement(const Normalizer& normalizer) {
  const auto* replace = dynamic_cast<const Replace*>(&normalizer);
  return replace != nullptr ? replace->find_space_replacement() : std::nullopt;
}

Pointer make_replace(Json json) { return std::make_shared<Replace>(json); }

}  // namespace tokenmill::normalizers
