#include "text/strings.h"
#include "tokenizer/decoders/decoders.h"

namespace tokenmill::decoders {
namespace {

class WordPiece final : public TokenwiseDecoder {
 public:
  explicit WordPiece(Json json)
      : prefix_(json["prefix"].string()), cleanup_(json["cleanup"].boolean()) {}

  void rewrite_token(std::string& token, TokenPosition position) const override {
    if (!position.is_first)
      token.starts_with(prefix_) ? token.erase(0, prefix_.size()) : token.insert(0, " ");
    if (cleanup_) clean_up_tokenization(token);
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "WordPiece", "prefix", prefix_, "cleanup", cleanup_);
  }

 private:
  std::string prefix_;
  bool cleanup_;
};

}  // namespace

void clean_up_tokenization(std::string& text) {
  constexpr auto kRules =
      std::to_array<std::pair<std::string_view, std::string_view>>({{" .", "."},
                                                                    {" ?", "?"},
                                                                    {" !", "!"},
                                                                    {" ,", ","},
                                                                    {" ' ", "'"},
                                                                    {" n't", "n't"},
                                                                    {" 'm", "'m"},
                                                                    {" do not", " don't"},
                                                                    {" 's", "'s"},
                                                                    {" 've", "'ve"},
                                                                    {" 're", "'re"}});
  for (const auto& [from, to] : kRules) replace_all(text, from, to);
}

Pointer make_word_piece(Json json) { return std::make_shared<WordPiece>(json); }

}  // namespace tokenmill::decoders
