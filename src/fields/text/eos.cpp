#include "fields/text/eos.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

[[noreturn]] void throw_eos_error(const std::string& path, const Tokenizer& tokenizer,
                                  std::string_view reason) {
  constexpr std::size_t kMaxCandidateCount = 8;
  std::vector<std::string> candidates;
  for (const AddedToken& token : tokenizer.get_definition().added_tokens) {
    if (token.special && candidates.size() < kMaxCandidateCount)
      candidates.push_back(quote(token.content));
  }
  throw OptionError(
      "eos",
      fmt::format("{}: {}; set `eos=none` or `eos=TOKEN` (special tokens: {})", path, reason,
                  candidates.empty() ? "none" : fmt::to_string(fmt::join(candidates, ", "))));
}

}  // namespace

void Eos::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("token", token);
    out.member("id", id);
    out.member("chosen_by", chosen_by);
  });
}

std::optional<Eos> choose_eos(const std::string& option, const Tokenizer& tokenizer,
                              ModelDirectory& directory) {
  const std::string& tokenizer_path = directory.get_tokenizer_path();
  const auto make_eos = [&](const std::string& token, std::string_view chosen_by) {
    const auto id = tokenizer.token_to_id(token);
    if (!id) {
      throw_eos_error(tokenizer_path, tokenizer,
                      fmt::format("no token {}, which {} names as EOS", quote(token), chosen_by));
    }
    return Eos{token, *id, chosen_by};
  };
  if (option == "none") return std::nullopt;
  if (option != "auto") return make_eos(option, "the eos option");

  // These names take precedence over the config, where an instruct model's `eos_token` is its
  // end-of-turn token.
  for (const char* name : {"<|end_of_text|>", "<|endoftext|>", "<eos>"}) {
    const auto& added = tokenizer.get_definition().added_tokens;
    const auto token = std::ranges::find(added, name, &AddedToken::content);
    if (token != added.end() && token->special) return make_eos(name, "its name");
  }
  std::optional<Eos> post_processor_eos;
  if (const auto& affix_ids = tokenizer.get_affix_ids(); affix_ids && !affix_ids->suffix.empty()) {
    const TokenId id = affix_ids->suffix.back();
    post_processor_eos =
        Eos{std::string(tokenizer.id_to_token(id).value_or("")), id, "the post-processor"};
  }
  const NamedToken* declared = directory.find_declared_token("eos_token");
  if (declared != nullptr && !declared->is_null) {
    // `chosen_by` must match for a job to resume, so special_tokens_map.json is cited only if it
    // gives a different id from the post-processor's.
    const auto id = tokenizer.token_to_id(declared->token.content);
    const bool is_redundant = declared->source != "tokenizer_config.json" && post_processor_eos &&
                              id.value_or(post_processor_eos->id) == post_processor_eos->id;
    if (!is_redundant) return make_eos(declared->token.content, declared->source);
  }
  if (post_processor_eos) return post_processor_eos;
  if (const auto piece = directory.find_sentencepiece_eos())
    return make_eos(*piece, "the SentencePiece model");
  if (const auto fallback = directory.resolve_token("eos_token"); fallback && !fallback->is_null)
    return make_eos(fallback->token.content, fallback->source);
  throw_eos_error(tokenizer_path, tokenizer, "cannot determine which token ends a document");
}

std::optional<std::string> describe_eod_mismatch(const Eos& eos, const Tokenizer& tokenizer,
                                                 const ModelDirectory& directory) {
  const NamedToken* declared = directory.find_declared_token("eos_token");
  const auto eod_id =
      declared != nullptr ? tokenizer.token_to_id(declared->token.content) : std::nullopt;
  if (!eod_id || *eod_id == eos.id) return std::nullopt;
  return fmt::format(
      "Megatron takes this model's eos_token, {0} = {1}, as its EOD, but documents end with {2}; "
      "pass it --tokenizer-type NullTokenizer --vocab-size {3} --null-tokenizer-eod-id {2}, or "
      "prepare with --eos '{0}'",
      declared->token.content, *eod_id, eos.id, tokenizer.get_id_limit());
}

}  // namespace tokenmill
