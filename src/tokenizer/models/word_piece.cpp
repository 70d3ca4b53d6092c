#include "text/containers/trie.h"
#include "text/utf8.h"
#include "tokenizer/component_json.h"
#include "tokenizer/models/models.h"

namespace tokenmill::models {
namespace {

class WordPiece final : public Model {
 public:
  WordPiece(Json json, PlanArchive& archive)
      : vocabulary_(read_vocabulary(json, archive)),
        unk_token_(json["unk_token"].string()),
        prefix_(json["continuing_subword_prefix"].string()),
        max_word_chars_(json["max_input_chars_per_word"].unsigned_integer()),
        start_trie_(archive.get_or_build([&] { return build_suffix_trie(""); })),
        continuation_trie_(archive.get_or_build([&] { return build_suffix_trie(prefix_); })) {}

  [[nodiscard]] std::string_view get_type() const override { return "WordPiece"; }
  [[nodiscard]] const Vocabulary& get_vocabulary() const override { return vocabulary_; }
  [[nodiscard]] std::optional<TokenId> find_unknown_token_id() const override {
    return vocabulary_.find_id(unk_token_);
  }

  void tokenize(std::string_view piece, std::vector<Token>& tokens) const override {
    const std::size_t first_token_index = tokens.size();
    std::size_t offset = 0;
    if (piece.size() <= max_word_chars_ || utf8::count_chars(piece) <= max_word_chars_) {
      while (offset < piece.size()) {
        const auto [key, id] = (offset == 0 ? start_trie_ : continuation_trie_)
                                   .find_longest_prefix(piece.substr(offset));
        if (key.empty()) break;
        tokens.push_back({id, {offset, offset + key.size()}});
        offset += key.size();
      }
    }
    if (offset == piece.size()) return;
    tokens.resize(first_token_index);
    tokens.push_back({get_unknown_id(vocabulary_, unk_token_), {0, piece.size()}});
  }

  [[nodiscard]] std::string_view get_min_source_text(TokenId id) const override {
    const std::string_view token = vocabulary_.find_token(id).value_or("");
    return token == unk_token_ ? "" : token.substr(token.starts_with(prefix_) ? prefix_.size() : 0);
  }

  void write_json(JsonWriter& out) const override {
    write_component(out, get_type(), "unk_token", unk_token_, "continuing_subword_prefix", prefix_,
                    "max_input_chars_per_word", max_word_chars_, "vocab", vocabulary_);
  }

 private:
  // Returns a trie of the tokens that start with `prefix`, keyed by their text after `prefix`.
  [[nodiscard]] Trie build_suffix_trie(std::string_view prefix) const {
    std::vector<Trie::Entry> entries;
    entries.reserve(vocabulary_.size());
    for (const auto [token, id] : vocabulary_.get_entries()) {
      if (token.starts_with(prefix)) entries.push_back({token.substr(prefix.size()), id});
    }
    return Trie(std::move(entries));
  }

  Vocabulary vocabulary_;
  std::string unk_token_;
  std::string prefix_;
  std::size_t max_word_chars_;
  Trie start_trie_;
  Trie continuation_trie_;
};

}  // namespace

Pointer make_word_piece(Json json, PlanArchive& archive) {
  return std::make_shared<WordPiece>(json, archive);
}

}  // namespace tokenmill::models
