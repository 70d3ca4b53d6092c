#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/json/json_writer.h"
#include "tokenmill/tokenizer/vocabulary.h"

/// Converts other libraries' files to the text of a `tokenizer.json` that produces the same ids.
/// `name` identifies the file in error messages.
namespace tokenmill::formats {

/// Which merge rules to write for each token. Deterministic encoding only uses the canonical rule,
/// which is the last merge when the token's own text is encoded. Dropout can use any rule whose two
/// halves form the token.
enum class MergeRules : bool { kCanonical, kAll };

std::string convert_sentencepiece(std::string_view bytes, const std::string& name,
                                  MergeRules merge_rules = MergeRules::kCanonical);
/// Returns the ids of the NORMAL (learned) pieces of a model that `convert_sentencepiece` accepts.
std::vector<TokenId> get_normal_piece_ids(std::string_view sentencepiece_model);
/// Returns the piece that the SentencePiece library reports as a model's EOS, if it has one.
std::optional<std::string> find_eos_piece(std::string_view sentencepiece_model);
std::string convert_tiktoken(std::string_view bytes, const std::string& name,
                             std::string_view pattern,
                             const std::optional<std::map<std::string, TokenId>>& special_tokens);

/// Writes merge rules equivalent to SentencePiece and tiktoken, which merge any two adjacent
/// symbols that form a token, highest priority first. `tokens` are the tokens that merging can
/// produce.
void write_merges(const Vocabulary& tokens, const std::function<double(TokenId)>& get_priority,
                  JsonWriter& out, MergeRules merge_rules = MergeRules::kCanonical);

/// Writes the entries of `added_tokens` for special tokens that are in the model's vocabulary.
void write_special_tokens(std::span<const Vocabulary::Entry> tokens, JsonWriter& out);

}  // namespace tokenmill::formats
