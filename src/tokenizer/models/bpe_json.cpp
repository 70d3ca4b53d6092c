#include <fmt/format.h>

#include <algorithm>

#include "tokenizer/component_json.h"
#include "tokenizer/models/bpe.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

Bpe::Options read_options(Json json) {
  const auto dropout = json.find<float>("dropout");
  if (dropout && (*dropout < 0 || *dropout > 1))
    json["dropout"].fail(fmt::format("must be from 0 to 1, got {}", *dropout));
  return {.dropout = dropout,
          .unk_token = json.find<std::string>("unk_token"),
          .continuing_subword_prefix = json.find<std::string>("continuing_subword_prefix"),
          .end_of_word_suffix = json.find<std::string>("end_of_word_suffix"),
          .fuse_unk = json.get("fuse_unk", false),
          .byte_fallback = json.get("byte_fallback", false),
          .ignore_merges = json.get("ignore_merges", false)};
}

// Reads merge rules. Looks up their tokens in batches of `kBatchSize` rules, for speed.
class MergeReader {
 public:
  MergeReader(const Vocabulary& vocabulary, std::size_t prefix_size, std::size_t rule_count,
              bool is_one_to_one)
      : vocabulary_(vocabulary), prefix_size_(prefix_size), is_one_to_one_(is_one_to_one) {
    pairs_.prepare_append(rule_count);
    result_ids_.prepare_append(rule_count);
  }

  void add_rule(Json rule) {
    if (!rule.is_string()) {
      const auto [left, right] = rule.pair();
      return add_rule(rule, left.string(), right.string());
    }
    const std::string_view text = rule.string();
    if (text.starts_with("#version")) return;
    const std::size_t space_offset = text.find(' ');
    if (space_offset == std::string_view::npos ||
        text.find(' ', space_offset + 1) != std::string_view::npos) {
      rule.fail("expected two tokens with one space between them");
    }
    add_rule(rule, text.substr(0, space_offset), text.substr(space_offset + 1));
  }

  Merges finish() {
    resolve_pending_rules();
    return {std::move(pairs_), std::move(result_ids_)};
  }

 private:
  static constexpr std::size_t kBatchSize = 256;
  static constexpr TokenId kMissingId = UINT32_MAX;

  void add_rule(Json rule, std::string_view left, std::string_view right) {
    pending_rules_.push_back(rule);
    pending_tokens_.push_back(left);
    pending_tokens_.push_back(right);
    if (pending_rules_.size() == kBatchSize) resolve_pending_rules();
  }

  void resolve_pending_rules() {
    std::array<TokenId, 2 * kBatchSize> ids{};
    vocabulary_.find_ids(pending_tokens_, kMissingId, ids.data());
    for (std::size_t index = 0; index < pending_tokens_.size(); index += 2) {
      const Json rule = pending_rules_[index / 2];
      for (const std::size_t token_index : {index, index + 1}) {
        if (ids[token_index] == kMissingId)
          rule.fail(quote(pending_tokens_[token_index]) + " is not in the vocabulary");
      }
      const std::string_view right = pending_tokens_[index + 1];
      pairs_.push_back({ids[index], ids[index + 1]});
      result_ids_.push_back(find_result_id(rule, pending_tokens_[index],
                                           right.substr(std::min(prefix_size_, right.size()))));
    }
    pending_rules_.clear();
    pending_tokens_.clear();
  }

  // Rules are almost always sorted by result id, so trying the next id first avoids a cache miss.
  TokenId find_result_id(Json rule, std::string_view left, std::string_view right) {
    joined_.assign(left).append(right);
    const TokenId previous_id = result_ids_.empty() ? 0 : result_ids_[result_ids_.size() - 1];
    for (const TokenId id : {previous_id + 1, previous_id}) {
      if (is_one_to_one_ && vocabulary_.find_token(id) == joined_) return id;
    }
    const auto id = vocabulary_.find_id(joined_);
    if (!id) rule.fail(quote(joined_) + " is not in the vocabulary");
    return *id;
  }

  const Vocabulary& vocabulary_;
  std::size_t prefix_size_;
  // True if no token is listed twice, so `find_token` is the inverse of `find_id`.
  bool is_one_to_one_;
  Buffer<Merges::Pair> pairs_;
  Buffer<TokenId> result_ids_;

  std::vector<Json> pending_rules_;
  // The left and right token of each pending rule.
  Buffer<std::string_view> pending_tokens_;
  std::string joined_;
};

// Rules are stored by id. If two tokens shared an id, a rule for the first token would also merge
// the second, and could be saved with the second token's text.
void check_no_shared_merge_ids(Json vocab, const Vocabulary& vocabulary, const Merges& merges) {
  std::size_t id_count = 0;
  for (TokenId id = 0; id < vocabulary.get_id_limit(); ++id)
    id_count += vocabulary.find_token(id) ? 1 : 0;
  if (id_count == vocabulary.size() && id_count == vocab.size()) return;
  std::vector<bool> is_merged(vocabulary.get_id_limit());
  for (const Merges::Pair pair : merges.get_pairs())
    is_merged[pair.left] = is_merged[pair.right] = true;
  for (const auto [token, id] : vocabulary.get_entries()) {
    const std::string_view other = *vocabulary.find_token(id);
    if (is_merged[id] && other != token) {
      vocab.fail(
          fmt::format("{} and {} both have the id {}, which a merge uses; assign distinct ids",
                      quote(token), quote(other), id));
    }
  }
}

Merges read_merges(Json model, const Vocabulary& vocabulary, std::size_t prefix_size) {
  const Json rules = model["merges"];
  if (vocabulary.get_id_limit() > Merges::kMaxId + 1) {
    model["vocab"].fail(fmt::format("BPE ids must be at most {}, got {}", Merges::kMaxId,
                                    vocabulary.get_id_limit() - 1));
  }
  if (rules.size() > Merges::kNoRank)
    rules.fail(fmt::format("the limit is {} merges, got {}", Merges::kNoRank, rules.size()));
  MergeReader reader(vocabulary, prefix_size, rules.size(),
                     model["vocab"].size() == vocabulary.size());
  rules.for_each_item([&](Json rule) { reader.add_rule(rule); });
  Merges merges = reader.finish();
  check_no_shared_merge_ids(model["vocab"], vocabulary, merges);
  return merges;
}

struct MergesSerializer {
  const Bpe& model;

  void write_json(JsonWriter& out) const {
    const Merges& merges = model.get_merges();
    // A token occurs in several rules, so it is validated and escaped once, into one small buffer.
    std::string text;
    std::vector<std::size_t> token_offsets{0};
    for (TokenId id = 0; id < model.get_vocabulary().get_id_limit(); ++id)
      token_offsets.push_back(text.append(to_json(model.get_vocabulary().find_token(id))).size());
    const auto write_token = [&](TokenId id) {
      out.raw(IndexRange{token_offsets[id], token_offsets[id + 1]}.slice(text));
    };
    out.array([&] {
      std::uint32_t rank = 0;
      for (const Merges::Pair pair : merges.get_pairs()) {
        if (!merges.is_rule_active(rank++)) continue;
        out.array([&] {
          write_token(pair.left);
          write_token(pair.right);
        });
      }
    });
  }
};

}  // namespace

Bpe::Bpe(Json json, PlanArchive& archive)
    : SavedSettings(json),
      options_(read_options(json)),
      prefix_(options_.continuing_subword_prefix.value_or("")),
      suffix_(options_.end_of_word_suffix.value_or("")),
      vocabulary_(models::read_vocabulary(json, archive)),
      merges_(
          archive.get_or_build([&] { return read_merges(json, vocabulary_, prefix_.size()); })) {
  if (options_.byte_fallback) byte_tokens_ = models::ByteTokens(vocabulary_);
  const auto sentencepiece_options = json.find("sentencepiece");
  if (!sentencepiece_options) return;
  std::vector<Trie::Entry> entries;
  for (const Json symbol : (*sentencepiece_options)["symbols"].items())
    entries.push_back({symbol.string(), 0});
  for (const Trie::Entry& entry : entries) user_symbols_.emplace_back(entry.key);
  symbol_trie_ = Trie(entries);
}

models::Pointer Bpe::with_plain_merging() const {
  auto copy = std::make_shared<Bpe>(*this);
  copy->options_.dropout.reset();
  copy->options_.ignore_merges = false;
  return copy;
}

void Bpe::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("type", get_type());
    out.member("dropout", options_.dropout);
    out.member("unk_token", options_.unk_token);
    out.member("continuing_subword_prefix", options_.continuing_subword_prefix);
    out.member("end_of_word_suffix", options_.end_of_word_suffix);
    out.member("fuse_unk", options_.fuse_unk);
    out.member("byte_fallback", options_.byte_fallback);
    out.member("ignore_merges", options_.ignore_merges);
    out.member("vocab", vocabulary_);
    out.member("merges", MergesSerializer{*this});
    if (!user_symbols_.empty())
      out.key("sentencepiece").object([&] { out.member("symbols", user_symbols_); });
  });
}

models::Pointer models::make_bpe(Json json, PlanArchive& archive) {
  return std::make_shared<Bpe>(json, archive);
}

}  // namespace tokenmill
