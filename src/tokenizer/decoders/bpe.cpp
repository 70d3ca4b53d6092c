#include "text/strings.h"
#include "tokenizer/decoders/decoders.h"

namespace tokenmill::decoders {
namespace {

class BpeDecoder final : public TokenwiseDecoder {
 public:
  explicit BpeDecoder(Json json) : suffix_(json["suffix"].string()) {}

  void rewrite_token(std::string& token, TokenPosition position) const override {
    replace_all(token, suffix_, position.is_last ? "" : " ");
  }
  [[nodiscard]] bool depends_on_is_last() const override { return true; }
  void write_json(JsonWriter& out) const override {
    write_component(out, "BPEDecoder", "suffix", suffix_);
  }

 private:
  std::string suffix_;
};

}  // namespace

Pointer make_bpe(Json json) { return std::make_shared<BpeDecoder>(json); }

}  // namespace tokenmill::decoders
