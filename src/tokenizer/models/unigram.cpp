#include <fmt/format.h>

#include <algorithm>

#include "text/utf8.h"
#include "tokenizer/models/lattice.h"
#include "tokenizer/models/models.h"
#include "tokenizer/models/scores.h"
#include "tokenizer/saved_settings.h"
#include "tokenmill/base/error.h"

namespace tokenmill::models {
namespace {

Vocabulary read_tokens(Json list) {
  if (list.size() >= Vocabulary::kMaxId)
    list.fail(fmt::format("the limit is 16 million tokens, got {}", list.size()));
  std::vector<Vocabulary::Entry> entries;
  entries.reserve(list.size());
  list.for_each_item([&](Json item) {
    entries.push_back({item.pair()[0].string(), static_cast<TokenId>(entries.size())});
  });
  return Vocabulary(entries, Vocabulary::SizeMode::kIds);
}

SharedSpan<double> read_scores(Json model) {
  const bool is_exact = model.get("exact_scores", false) || model.find("sentencepiece");
  std::vector<double> scores;
  model["vocab"].for_each_item([&](Json item) {
    const double score = item.pair()[1].number();
    scores.push_back(is_exact ? score : emulate_score_parsing(score));
  });
  return make_shared_span(std::move(scores));
}

// The JSON key "sentencepiece" selects SentencePiece's arithmetic, which sums scores as float, and
// lists the tokens that never match text, such as control tokens. "exact_scores" marks scores that
// come from memory instead of a file, and so have no parsing error.
class Unigram final : public Model, public SavedSettings {
 public:
  Unigram(Json json, PlanArchive& archive)
      : SavedSettings(json),
        unk_id_(json.find<TokenId>("unk_id")),
        byte_fallback_(json.get("byte_fallback", false)),
        alpha_(json.find<double>("alpha")),
        nbest_size_(json.find<std::size_t>("nbest_size")) {
    vocabulary_ = archive.get_or_build([&] { return read_tokens(json["vocab"]); });
    lattice_.scores = archive.get_or_build([&] { return read_scores(json); });
    if (unk_id_ >= lattice_.scores.size())
      json["unk_id"].fail(fmt::format("id {} is not in the vocabulary", *unk_id_));
    if (byte_fallback_) byte_tokens_ = ByteTokens(vocabulary_);

    constexpr double kUnknownPenalty = 10;
    lattice_.unknown_score =
        (lattice_.scores.empty() ? 0 : std::ranges::min(lattice_.scores)) - kUnknownPenalty;
    if (const auto sentencepiece_options = json.find("sentencepiece")) {
      is_sentencepiece_ = true;
      lattice_.unknown_score = (*sentencepiece_options)["unknown_score"].number();
      for (const Json id : (*sentencepiece_options)["ignored"].items())
        ignored_ids_.push_back(id.as<TokenId>());
    }
    std::ranges::sort(ignored_ids_);
    lattice_.trie = archive.get_or_build([&] { return make_trie(); });
  }

  [[nodiscard]] std::string_view get_type() const override { return "Unigram"; }
  [[nodiscard]] const Vocabulary& get_vocabulary() const override { return vocabulary_; }
  [[nodiscard]] std::optional<TokenId> find_unknown_token_id() const override { return unk_id_; }
  [[nodiscard]] bool is_deterministic() const override { return alpha_.value_or(0) == 0; }

  void tokenize(std::string_view piece, std::vector<Token>& tokens) const override {
    const std::size_t first_token_index = tokens.size();
    if (is_deterministic()) {
      is_sentencepiece_ ? lattice_.find_best_path<float>(piece, tokens)
                        : lattice_.find_best_path<double>(piece, tokens);
    } else if (nbest_size_.value_or(0) > 0) {
      lattice_.sample_nbest_path(piece, *alpha_, *nbest_size_, tokens);
    } else {
      lattice_.sample_path(piece, *alpha_, tokens);
    }
    if (std::ranges::any_of(std::span(tokens).subspan(first_token_index),
                            [&](const Token& token) { return is_unknown(token); })) {
      resolve_unknown_tokens(piece, tokens, first_token_index);
    }
  }

  [[nodiscard]] std::string_view get_min_source_text(TokenId id) const override {
    const std::string_view token = vocabulary_.find_token(id).value_or("");
    return id == unk_id_ || (byte_fallback_ && ByteTokens::parse_byte(token)) ? "" : token;
  }

  [[nodiscard]] Pointer with_ignored_tokens(std::span<const TokenId> ids) const override {
    auto model = std::make_shared<Unigram>(*this);
    model->ignored_ids_.append_range(ids);
    std::ranges::sort(model->ignored_ids_);
    model->lattice_.trie = model->make_trie();
    return model;
  }

  void write_json(JsonWriter& out) const override {
    out.object([&] {
      out.member("type", get_type());
      out.member("unk_id", unk_id_);
      out.key("vocab").array([&] {
        for (TokenId id = 0; id < lattice_.scores.size(); ++id) {
          out.array([&] {
            out.value(vocabulary_.find_token(id));
            out.value(is_sentencepiece_ ? lattice_.scores[id]
                                        : find_round_trip_score(lattice_.scores[id]));
          });
        }
      });
      out.member("byte_fallback", byte_fallback_);
      if (alpha_) out.member("alpha", alpha_);
      if (nbest_size_) out.member("nbest_size", nbest_size_);
      if (!is_sentencepiece_) return;
      out.key("sentencepiece").object([&] {
        out.member("unknown_score", lattice_.unknown_score);
        out.member("ignored", ignored_ids_);
      });
    });
  }

 private:
  [[nodiscard]] bool is_unknown(const Token& token) const {
    return token.id == Lattice::kUnknown || token.id == unk_id_;
  }
  [[nodiscard]] bool is_ignored(TokenId id) const {
    return std::ranges::binary_search(ignored_ids_, id);
  }

  [[nodiscard]] Trie make_trie() const {
    std::vector<Trie::Entry> entries;
    entries.reserve(vocabulary_.size());
    for (const auto [token, id] : vocabulary_.get_entries()) {
      if (!is_ignored(id)) entries.push_back({token, id});
    }
    return Trie(std::move(entries));
  }

  // Replaces each run of unknown tokens with one token, or with its byte tokens.
  void resolve_unknown_tokens(std::string_view piece, std::vector<Token>& tokens,
                              std::size_t first_token_index) const {
    if (!unk_id_)
      throw DataError("the text has an out-of-vocabulary character, and the model has no unk_id");
    const std::size_t end_index = tokens.size();
    for (std::size_t index = first_token_index; index < end_index; ++index) {
      if (!is_unknown(tokens[index])) {
        tokens.push_back(tokens[index]);
        continue;
      }
      IndexRange run = tokens[index].offsets;
      while (index + 1 < end_index && is_unknown(tokens[index + 1]))
        run.end = tokens[++index].offsets.end;
      const std::string_view text = run.slice(piece);
      if (const auto [key, id] = lattice_.trie.find_longest_prefix(text);
          key.size() == text.size()) {
        tokens.push_back({id, run});
      } else if (byte_tokens_.can_encode(text)) {
        for (const std::uint8_t byte : utf8::as_bytes(text))
          tokens.push_back({*byte_tokens_.find_id(byte), run});
      } else {
        tokens.push_back({.id = *unk_id_, .offsets = run, .is_verbatim = true});
      }
    }
    tokens.erase(tokens.begin() + static_cast<std::ptrdiff_t>(first_token_index),
                 tokens.begin() + static_cast<std::ptrdiff_t>(end_index));
  }

  std::optional<TokenId> unk_id_;
  bool byte_fallback_;
  // If nonzero, a path is sampled with probability proportional to exp(alpha * score).
  std::optional<double> alpha_;
  std::optional<std::size_t> nbest_size_;
  bool is_sentencepiece_ = false;
  std::vector<TokenId> ignored_ids_;
  Vocabulary vocabulary_;
  ByteTokens byte_tokens_;
  Lattice lattice_;
};

}  // namespace

Pointer make_unigram(Json json, PlanArchive& archive) {
  return std::make_shared<Unigram>(json, archive);
}

}  // namespace tokenmill::models
