#include "tokenizer/decoders/decoders.h"

namespace tokenmill::decoders {
namespace {

class Replace final : public TokenwiseDecoder {
 public:
  explicit Replace(Json json) : source_(json["pattern"]), content_(json["content"].string()) {}

  void rewrite_token(std::string& token, TokenPosition /*position*/) const override {
    NormalizedString text(token, NormalizedString::Offsets::kSkip);
    replace_matches(text, source_.pattern, content_);
    token = text.get_text();
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "Replace", "pattern", source_, "content", content_);
  }

 private:
  PatternSource source_;
  std::string content_;
};

}  // namespace

Pointer make_replace(Json json) { return std::make_shared<Replace>(json); }

}  // namespace tokenmill::decoders
