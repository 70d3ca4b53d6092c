#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/random.h"
#include "text/utf8.h"
#include "tokenizer/formats/formats.h"
#include "tokenizer/models/bpe.h"
#include "tokenmill/tokenizer/tokenizer.h"
#include "translation/transforms/subwords.h"

namespace tokenmill::translation::transforms {
namespace {

// Returns a copy of the Unigram `model` that samples segmentations.
std::shared_ptr<const Model> make_sampling_model(const Model& model,
                                                 const TransformOptions::Side& options) {
  // The Unigram model treats alpha 0 as no sampling, but `subword_alpha` 0 means uniform sampling.
  const double alpha = std::max(options.subword_alpha, std::numeric_limits<double>::min());
  const std::string json =
      fmt::format(R"({{"alpha":{},"nbest_size":{},{})", alpha,
                  std::max<std::int64_t>(options.subword_nbest, 0), to_json(model).substr(1));
  return Model::from_json(JsonDocument(json, "the model").get_root());
}

class SentencePiece final : public Segmenter {
 public:
  explicit SentencePiece(const Setup& setup)
      : tokenizer_(Tokenizer::from_json(formats::convert_sentencepiece(setup.model, setup.path),
                                        setup.path)),
        model_(tokenizer_.get_definition().model),
        bpe_(dynamic_cast<const Bpe*>(model_.get())),
        unknown_id_(model_->find_unknown_token_id()),
        is_excluded_(model_->get_vocabulary().get_id_limit()) {
    if (!setup.allowed.empty())
      restrict_to(setup.allowed, formats::get_normal_piece_ids(setup.model));
    if (setup.options.subword_nbest == 0 || setup.options.subword_nbest == 1) return;
    if (bpe_ != nullptr) {
      dropout_ = setup.options.subword_alpha;
      const JsonDocument all_merges_document(
          formats::convert_sentencepiece(setup.model, setup.path, formats::MergeRules::kAll),
          setup.path);
      dropout_model_ = std::make_unique<Bpe>(all_merges_document.get_root()["model"],
                                             PlanArchive::get_disabled());
    } else {
      sampling_model_ = make_sampling_model(*model_, setup.options);
    }
  }

  [[nodiscard]] bool is_random() const override { return sampling_model_ || dropout_ > 0; }

  [[nodiscard]] bool encodes_whitespace() const override { return true; }

  void segment(const Words& words, const Context& context, TrackedWords& out) const override {
    thread_local std::string line;
    line.clear();
    join_words(words, line);
    Random* const random = is_random() ? context.random : nullptr;
    // The origin of a subword is the index of the word that it came from.
    const bool needs_origins = context.needs_origins;
    if (random == nullptr && !needs_origins && try_segment_with_plan(line, out)) return;

    NormalizedString text(
        line, needs_origins ? NormalizedString::Offsets::kTrack : NormalizedString::Offsets::kSkip);
    tokenizer_.get_definition().normalizer->normalize(text);
    std::size_t word_index = 0;
    std::size_t word_end = words[0].size();
    for (const Token& token : tokenize(text.get_text(), random)) {
      // The space before a word belongs to that word.
      for (const std::size_t end = needs_origins ? text.to_original_range(token.offsets).end : 0;
           end > word_end && word_index + 1 < words.size();)
        word_end += 1 + words[++word_index].size();
      out.push_back({token.id == unknown_id_
                         ? context.arena.store(token.offsets.slice(text.get_text()))
                         : get_piece(token.id),
                     word_index});
    }
  }

  void append_decoded(std::string_view subword, std::string& text) const override {
    if (const auto byte = models::ByteTokens::parse_byte(subword);
        byte && model_->get_vocabulary().find_id(subword))
      return text.push_back(static_cast<char>(*byte));
    for (std::size_t offset = 0; (offset = subword.find(kSpacer)) != std::string_view::npos;
         subword.remove_prefix(offset + kSpacer.size()))
      text.append(subword.substr(0, offset)).push_back(' ');
    text.append(subword);
  }

 private:
  [[nodiscard]] std::string_view get_piece(TokenId id) const {
    return model_->get_vocabulary().find_token(id).value();
  }

  void restrict_to(const AllowedSubwords& allowed, const std::vector<TokenId>& normal_ids) {
    std::vector<TokenId> excluded_ids;
    for (const TokenId id : normal_ids) {
      is_excluded_[id] =
          utf8::count_chars(get_piece(id)) > 1 && !allowed.contains(std::string(get_piece(id)));
      if (is_excluded_[id]) excluded_ids.push_back(id);
    }
    if (bpe_ != nullptr) return;
    Definition definition = tokenizer_.get_definition();
    definition.model = model_ = model_->with_ignored_tokens(excluded_ids);
    tokenizer_ = tokenizer_.with(std::move(definition));
  }

  // The fast path, through the tokenizer's compiled plan. Returns false if a piece is unknown or
  // excluded, since ids alone cannot recover its text or split it further.
  bool try_segment_with_plan(std::string_view line, TrackedWords& out) const {
    const Buffer<TokenId> ids =
        tokenizer_.encode_ids(line, {.add_special_tokens = false, .parse_special_tokens = false});
    if (std::ranges::any_of(ids, [&](TokenId id) { return id == unknown_id_ || is_excluded_[id]; }))
      return false;
    for (const TokenId id : ids) out.push_back({get_piece(id), 0});
    return true;
  }

  std::vector<Token> tokenize(std::string_view text, Random* random) const {
    std::optional<RandomScope> random_scope;
    if (random != nullptr) random_scope.emplace(*random);
    std::vector<Token> tokens;
    if (bpe_ == nullptr) {
      (random != nullptr ? sampling_model_ : model_)->tokenize(text, tokens);
    } else {
      merge({0, text.size()}, text, {random != nullptr ? dropout_ : 0, Bpe::RetryPolicy::kNever},
            tokens);
    }
    return tokens;
  }

  // Applies the BPE merges to `span` of `text`. An excluded piece is replaced by the two pieces of
  // its last merge, recursively.
  void merge(IndexRange span, std::string_view text, Bpe::MergeOptions merge_options,
             std::vector<Token>& out) const {
    std::vector<Token> tokens;
    bpe_->append_initial_tokens(span.slice(text), tokens);
    (merge_options.dropout > 0 ? *dropout_model_ : *bpe_).merge(tokens, 0, merge_options);
    for (Token& token : tokens) {
      token.offsets = {span.begin + token.offsets.begin, span.begin + token.offsets.end};
      is_excluded_[token.id] ? merge(token.offsets, text, {.min_token_count = 2}, out)
                             : out.push_back(token);
    }
  }

  Tokenizer tokenizer_;
  std::shared_ptr<const Model> model_;
  // `model_` if it is a BPE model, and otherwise null.
  const Bpe* bpe_;
  std::optional<TokenId> unknown_id_;
  // For each id, whether the vocabulary threshold forbids that piece.
  std::vector<bool> is_excluded_;
  std::shared_ptr<const Model> sampling_model_;
  // The BPE model with every merge rule that forms a token, since dropout can use any of them.
  std::unique_ptr<const Bpe> dropout_model_;
  double dropout_ = 0;
};

}  // namespace

TransformPointer make_sentencepiece(const TransformSetup& setup) {
  return make_subwords(setup, [](const Segmenter::Setup& side) -> std::shared_ptr<const Segmenter> {
    return std::make_shared<SentencePiece>(side);
  });
}

}  // namespace tokenmill::translation::transforms
