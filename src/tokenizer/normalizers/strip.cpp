#include "text/unicode/whitespace.h"
#include "tokenizer/normalizers/normalizers.h"

namespace tokenmill::normalizers {
namespace {

class Strip final : public Normalizer {
 public:
  explicit Strip(Json json)
      : strip_left_(json["strip_left"].boolean()), strip_right_(json["strip_right"].boolean()) {}

  void normalize(NormalizedString& target) const override {
    const std::string_view text = target.get_text();
    const std::size_t begin =
        strip_left_ && !target.continues_text() ? skip_whitespace(text, 0) : 0;
    const std::size_t end =
        strip_right_ ? skip_whitespace_backward(text, text.size(), begin) : text.size();
    Rewrite rewrite(target);
    if (begin > 0) rewrite.remove({0, begin});
    if (end < text.size()) rewrite.remove({end, text.size()});
    rewrite.commit();
  }

  [[nodiscard]] bool can_split(SplitContext& context) const override {
    const std::string_view left = context.left.get_text();
    const std::string_view right = context.right.get_text();
    return skip_whitespace_backward(left, left.size()) == left.size() &&
           skip_whitespace(right, 0) < right.size();
  }

  void write_json(JsonWriter& out) const override {
    write_component(out, "Strip", "strip_left", strip_left_, "strip_right", strip_right_);
  }

 private:
  bool strip_left_;
  bool strip_right_;
};

}  // namespace

Pointer make_strip(Json json) { return std::make_shared<Strip>(json); }

}  // namespace tokenmill::normalizers
