#include <algorithm>

#include "text/strings.h"
#include "tokenizer/decoders/decoders.h"

namespace tokenmill::decoders {
namespace {

class Ctc final : public Decoder {
 public:
  explicit Ctc(Json json)
      : pad_token_(json["pad_token"].string()),
        word_delimiter_(json["word_delimiter_token"].string()),
        cleanup_(json["cleanup"].boolean()) {}

  void decode_chain(std::vector<std::string>& tokens) const override {
    tokens.erase(std::ranges::unique(tokens).begin(), tokens.end());
    for (std::string& token : tokens) {
      replace_all(token, pad_token_, "");
      if (!cleanup_) continue;
      clean_up_tokenization(token);
      replace_all(token, word_delimiter_, " ");
    }
    std::erase(tokens, "");
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "CTC", "pad_token", pad_token_, "word_delimiter_token", word_delimiter_,
                    "cleanup", cleanup_);
  }

 private:
  std::string pad_token_;
  std::string word_delimiter_;
  bool cleanup_;
};

}  // namespace

Pointer make_ctc(Json json) { return std::make_shared<Ctc>(json); }

}  // namespace tokenmill::decoders
