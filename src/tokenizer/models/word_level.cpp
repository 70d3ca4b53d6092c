#include "tokenizer/component_json.h"
#include "tokenizer/models/models.h"

namespace tokenmill::models {
namespace {

class WordLevel final : public Model {
 public:
  WordLevel(Json json, PlanArchive& archive)
      : vocabulary_(read_vocabulary(json, archive)), unk_token_(json["unk_token"].string()) {}

  [[nodiscard]] std::string_view get_type() const override { return "WordLevel"; }
  [[nodiscard]] const Vocabulary& get_vocabulary() const override { return vocabulary_; }
  [[nodiscard]] std::optional<TokenId> find_unknown_token_id() const override {
    return vocabulary_.find_id(unk_token_);
  }

  void tokenize(std::string_view piece, std::vector<Token>& tokens) const override {
    const auto id = vocabulary_.find_id(piece);
    tokens.push_back({id ? *id : get_unknown_id(vocabulary_, unk_token_), {0, piece.size()}});
  }

  [[nodiscard]] std::string_view get_min_source_text(TokenId id) const override {
    const std::string_view token = vocabulary_.find_token(id).value_or("");
    return token == unk_token_ ? "" : token;
  }

  void write_json(JsonWriter& out) const override {
    write_component(out, get_type(), "vocab", vocabulary_, "unk_token", unk_token_);
  }

 private:
  Vocabulary vocabulary_;
  std::string unk_token_;
};

}  // namespace

Pointer make_word_level(Json json, PlanArchive& archive) {
  return std::make_shared<WordLevel>(json, archive);
}

}  // namespace tokenmill::models
