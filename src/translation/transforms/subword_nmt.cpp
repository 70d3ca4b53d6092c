#include <fmt/format.h>

#include "base/pool.h"
#include "base/random.h"
#include "text/byte_order_mark.h"
#include "text/containers/word_table.h"
#include "text/lines.h"
#include "text/utf8.h"
#include "tokenizer/models/bpe.h"
#include "tokenmill/base/error.h"
#include "translation/transforms/subwords.h"

namespace tokenmill::translation::transforms {
namespace {

constexpr std::string_view kEndOfWord = "</w>";
// Represents any character that is in no merge rule. No rule can contain a space.
constexpr std::string_view kUnknownSymbol = " ";

// A subword-nmt codes file: a version line, and then one merge rule per line.
struct BpeCodes {
  BpeCodes(std::string_view text, const std::string& path) {
    if (utf8::find_invalid(text))
      throw DataError(path + ": these are not subword-nmt's codes, in UTF-8");
    ankerl::unordered_dense::set<std::string_view> seen;
    for_each_line(text.substr(get_byte_order_mark_size(text, path)), [&](std::string_view line,
                                                                         std::uint64_t line_index) {
      const auto fail = [&](std::string_view message) {
        throw DataError(
            fmt::format("{}:{}: {}; found {}", path, line_index + 1, message, quote(line)));
      };
      line = line.substr(0, line.find_last_not_of(" \r") + 1);
      line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
      if (line_index == 0 && line.starts_with("#version:")) {
        has_separate_end_symbol = line.ends_with(" 0.1");
        if (!has_separate_end_symbol && !line.ends_with(" 0.2"))
          fail("expected the codes of version 0.1 or 0.2");
        return;
      }
      if (line.empty()) return;
      if (std::ranges::count(line, ' ') != 1)
        fail("expected two subwords with a space between them");
      // Only the first occurrence of a duplicate rule is used.
      if (seen.insert(line).second)
        rules.push_back({line.substr(0, line.find(' ')), line.substr(line.find(' ') + 1)});
    });
    if (rules.empty()) throw DataError(path + ": the file has no codes");
  }

  void write_json(JsonWriter& out) const {
    WordTable tokens;
    tokens.add(kUnknownSymbol);
    for (const auto& [left, right] : rules) {
      tokens.add(left);
      tokens.add(right);
      tokens.add(std::string(left).append(right));
    }
    out.object([&] {
      out.member("unk_token", kUnknownSymbol);
      if (!has_separate_end_symbol) out.member("end_of_word_suffix", kEndOfWord);
      out.key("vocab").object([&] {
        for (std::size_t id = 0; id < tokens.size(); ++id) out.member(tokens[id], id);
      });
      out.member("merges", rules);
    });
  }

  // Whether `</w>` starts as a separate symbol, rather than as a suffix of the last character.
  bool has_separate_end_symbol = true;
  std::vector<std::array<std::string_view, 2>> rules;
};

class SubwordNmt final : public Segmenter {
 public:
  SubwordNmt(const BpeCodes& codes, const Setup& setup)
      : model_(JsonDocument(to_json(codes), setup.path).get_root(), PlanArchive::get_disabled()),
        end_of_word_id_(codes.has_separate_end_symbol ? model_.get_vocabulary().find_id(kEndOfWord)
                                                      : std::nullopt),
        dropout_(setup.options.subword_alpha),
        allowed_(setup.allowed) {
    for (const auto& [left, right] : codes.rules) {
      if (!allowed_.empty()) left_sizes_.emplace(std::string(left).append(right), left.size());
    }
  }

  [[nodiscard]] bool is_random() const override { return dropout_ > 0; }

  [[nodiscard]] bool encodes_whitespace() const override { return false; }

  void segment(const Words& words, const Context& context, TrackedWords& out) const override {
    const auto cache = caches_.acquire();
    if (context.random != nullptr && is_random()) {
      const RandomScope random_scope(*context.random);
      for (std::size_t word_index = 0; word_index < words.size(); ++word_index) {
        cache->dropout_sizes.clear();
        segment_word(words[word_index], dropout_, cache->tokens, cache->dropout_sizes);
        append_subwords(context.arena, word_index, words[word_index], cache->dropout_sizes, out);
      }
      return;
    }
    if (cache->words.size() > Cache::kMaxWordCount) *cache = {};
    cache->cache_indices.resize(words.size());
    cache->words.add(words, cache->cache_indices.data());
    for (std::size_t word_index = 0; word_index < words.size(); ++word_index) {
      const std::uint32_t cache_index = cache->cache_indices[word_index];
      // A word that is new to the cache has no sizes yet.
      if (cache_index + 1 == cache->size_offsets.size()) {
        segment_word(words[word_index], /*dropout=*/0, cache->tokens, cache->sizes);
        cache->size_offsets.push_back(cache->sizes.size());
      }
      append_subwords(context.arena, word_index, words[word_index],
                      {cache->sizes.data() + cache->size_offsets[cache_index],
                       cache->sizes.data() + cache->size_offsets[cache_index + 1]},
                      out);
    }
  }

  void append_decoded(std::string_view subword, std::string& text) const override {
    const bool is_continued =
        subword.size() > kContinuationMarker.size() && subword.ends_with(kContinuationMarker);
    text.append(subword.substr(0, subword.size() - (is_continued ? kContinuationMarker.size() : 0)))
        .append(is_continued ? "" : " ");
  }

 private:
  // The byte sizes of a word's subwords, except the last.
  using Sizes = std::vector<std::uint32_t>;
  struct Cache {
    static constexpr std::size_t kMaxWordCount = 250'000;
    WordTable words;
    // For each word of `words`, the offset of its subword sizes in `sizes`, and then the end
    // offset.
    std::vector<std::size_t> size_offsets{0};
    Sizes sizes;
    Sizes dropout_sizes;
    Buffer<std::uint32_t> cache_indices;
    std::vector<Token> tokens;
  };

  static void append_subwords(StringArena& arena, std::size_t origin, std::string_view word,
                              std::span<const std::uint32_t> sizes, TrackedWords& out) {
    for (const std::uint32_t size : sizes) {
      out.push_back({arena.store(word.substr(0, size), kContinuationMarker), origin});
      word.remove_prefix(size);
    }
    out.push_back({word, origin});
  }

  void segment_word(std::string_view word, double dropout, std::vector<Token>& tokens,
                    Sizes& out) const {
    tokens.clear();
    model_.append_initial_tokens(word, tokens);
    if (end_of_word_id_) tokens.push_back({*end_of_word_id_, {word.size(), word.size()}});
    model_.merge(tokens, 0, {dropout, Bpe::RetryPolicy::kAfterMerge});
    for (const Token& token : tokens)
      split_rare_subword(token.offsets.slice(word), token.offsets.end == word.size(), out);
    out.pop_back();
  }

  // Undoes merges until each part of `subword` is in `allowed_` or is not the result of a merge,
  // and appends the sizes of the parts to `out`. `is_last` is true if `subword` ends its word.
  void split_rare_subword(std::string_view subword, bool is_last, Sizes& out) const {
    if (subword.empty()) return;
    const auto rule =
        allowed_.empty() ||
                allowed_.contains(std::string(subword).append(is_last ? "" : kContinuationMarker))
            ? left_sizes_.end()
            : left_sizes_.find(std::string(subword).append(is_last ? kEndOfWord : ""));
    if (rule == left_sizes_.end() || rule->second > subword.size())
      return out.push_back(subword.size());
    split_rare_subword(subword.substr(0, rule->second), /*is_last=*/false, out);
    split_rare_subword(subword.substr(rule->second), is_last, out);
  }

  Bpe model_;
  std::optional<TokenId> end_of_word_id_;
  double dropout_;
  // The subwords that may be output without being split further. If empty, all are allowed.
  AllowedSubwords allowed_;
  // Maps the result of each merge rule to the byte size of its left part.
  ankerl::unordered_dense::map<std::string, std::size_t> left_sizes_;
  mutable Pool<Cache> caches_;
};

}  // namespace

TransformPointer make_bpe(const TransformSetup& setup) {
  return make_subwords(setup, [](const Segmenter::Setup& side) -> std::shared_ptr<const Segmenter> {
    return std::make_shared<SubwordNmt>(BpeCodes(side.model, side.path), side);
  });
}

}  // namespace tokenmill::translation::transforms
