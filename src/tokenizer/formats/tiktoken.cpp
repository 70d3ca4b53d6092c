#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <deque>

#include "text/base64.h"
#include "text/byte_order_mark.h"
#include "text/lines.h"
#include "tokenizer/byte_alphabet.h"
#include "tokenizer/component_json.h"
#include "tokenizer/formats/formats.h"

namespace tokenmill::formats {
namespace {

using SpecialTokenMap = std::map<std::string, TokenId>;

struct NamedEncoding {
  std::string_view pattern;
  SpecialTokenMap special_tokens;
};

// Returns nullopt if `name` is a regex. Throws UsageError if it is an unknown encoding name.
std::optional<NamedEncoding> find_named_encoding(std::string_view name) {
  if (name == "gpt2" || name == "r50k_base" || name == "p50k_base") {
    return NamedEncoding{
        R"('(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s)",
        {{"<|endoftext|>", 50256}}};
  }
  if (name == "cl100k_base") {
    return NamedEncoding{R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|)"
                         R"( ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s)",
                         {{"<|endoftext|>", 100257},
                          {"<|fim_prefix|>", 100258},
                          {"<|fim_middle|>", 100259},
                          {"<|fim_suffix|>", 100260},
                          {"<|endofprompt|>", 100276}}};
  }
  if (name == "o200k_base") {
    return NamedEncoding{
        R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
        R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
        R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
        R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
        R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)",
        {{"<|endoftext|>", 199999}, {"<|endofprompt|>", 200018}}};
  }
  if (name.find_first_of("\\[.|+*") != std::string_view::npos) return std::nullopt;
  throw UsageError("pattern " + quote(name) +
                   " is neither a regex nor one of gpt2, r50k_base, p50k_base, cl100k_base, "
                   "o200k_base");
}

// In tiktoken's regex syntax, `^` and `$` match the ends of the text, `{1,3}+` is possessive, `\pL`
// needs no braces, and `\w` has Rust's definition.
std::string to_oniguruma_syntax(std::string_view pattern) {
  std::string result;
  int bracket_depth = 0;
  int group_depth = 0;
  for (std::size_t offset = 0; offset < pattern.size(); ++offset) {
    const std::string_view rest = pattern.substr(offset);
    if (rest.size() > 2 && (rest.starts_with("\\p") || rest.starts_with("\\P")) && rest[2] != '{') {
      result += fmt::format("{}{{{}}}", rest.substr(0, 2), rest[2]);
      offset += 2;
    } else if (rest.starts_with("\\w") || rest.starts_with("\\W")) {
      result += rest[1] == 'w' ? "[" : "[^";
      result += R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}])";
      ++offset;
    } else if (rest[0] == '\\') {
      const bool has_braces = rest.size() > 2 && rest[2] == '{' &&
                              std::isalpha(rest[1] & 0x7F) != 0 && rest.find_first_of("pPx") == 1;
      const std::string_view escape =
          rest.substr(0, has_braces ? std::min(rest.find('}'), rest.size()) + 1 : 2);
      result += escape;
      offset += escape.size() - 1;
    } else if (bracket_depth == 0 && (rest[0] == '^' || rest[0] == '$')) {
      result += rest[0] == '^' ? "\\A" : "\\z";
    } else if (bracket_depth == 0 && rest.starts_with("}+")) {
      // At the end of a top-level alternative, nothing follows that could cause backtracking, so a
      // greedy quantifier is equivalent to the possessive one.
      if (group_depth > 0 || (rest.size() > 2 && rest[2] != '|')) {
        throw UsageError(
            "a possessive {m,n}+ must end its alternative; write (?>...{m,n}) instead");
      }
      result += pattern[offset++];
    } else {
      bracket_depth += (rest[0] == '[' ? 1 : 0) - (rest[0] == ']' && bracket_depth > 0 ? 1 : 0);
      if (bracket_depth == 0) group_depth += (rest[0] == '(' ? 1 : 0) - (rest[0] == ')' ? 1 : 0);
      result += rest[0];
    }
  }
  return result;
}

Vocabulary read_ranks(std::string_view bytes, const std::string& name) {
  bytes.remove_prefix(get_byte_order_mark_size(bytes, name));
  std::deque<std::string> encoded_tokens;
  std::vector<Vocabulary::Entry> entries;
  for_each_line(bytes, [&](std::string_view line, std::uint64_t line_index) {
    if (is_blank(line)) return;
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    const std::size_t space_offset = line.find_last_of(" \t");
    const auto token = base64::decode(line.substr(0, space_offset));
    const std::string_view digits = line.substr(space_offset + 1);
    TokenId rank = UINT32_MAX;
    if (space_offset == std::string_view::npos || !token ||
        std::from_chars(digits.begin(), digits.end(), rank).ptr != digits.end() ||
        rank > Vocabulary::kMaxId) {
      throw DataError(fmt::format("{}:{}: expected a token in base64, a space and its rank", name,
                                  line_index + 1));
    }
    std::string& encoded_token = encoded_tokens.emplace_back(2 * token->size(), 0);
    encoded_token.resize(byte_alphabet::encode_bytes(*token, encoded_token.data()) -
                         encoded_token.data());
    entries.push_back({encoded_token, rank});
  });
  Vocabulary ranks(entries);
  for (const auto [token, rank] : entries) {
    if (ranks.find_id(token) != rank || ranks.find_token(rank) != token)
      throw DataError(fmt::format("{}: rank {} or its token occurs twice", name, rank));
  }
  for (int byte = 0; byte < 256; ++byte) {
    if (!ranks.find_id(byte_alphabet::encode_byte(byte))) {
      throw DataError(fmt::format(
          "{}: the byte {:#04x} has no rank, so encoding would drop it from text", name, byte));
    }
  }
  return ranks;
}

void write_byte_level(JsonWriter& out) {
  write_component(out, "ByteLevel", "add_prefix_space", false, "trim_offsets", false, "use_regex",
                  false);
}

}  // namespace

std::string convert_tiktoken(std::string_view bytes, const std::string& name,
                             std::string_view pattern,
                             const std::optional<SpecialTokenMap>& special_tokens) {
  const NamedEncoding encoding = find_named_encoding(pattern).value_or(NamedEncoding{pattern});
  const Vocabulary ranks = read_ranks(bytes, name);
  std::vector<Vocabulary::Entry> special_entries;
  for (const auto& [token, id] : special_tokens ? *special_tokens : encoding.special_tokens) {
    if (id > Vocabulary::kMaxId || ranks.find_token(id) || ranks.find_id(token)) {
      throw UsageError(fmt::format(
          "{}: the special token {} cannot have id {}; set special_tokens to tokens and ids that "
          "this file does not use",
          name, quote(token), id));
    }
    special_entries.push_back({token, id});
  }
  std::vector<Vocabulary::Entry> all_entries = ranks.get_entries();
  all_entries.append_range(special_entries);
  // A tokenizer.json numbers added tokens from the vocabulary size, so id gaps are filled with
  // placeholders. A placeholder never matches, because byte-level text contains no literal space.
  const Vocabulary used_tokens(all_entries);
  std::deque<std::string> placeholders;
  for (TokenId id = 0; id < used_tokens.get_id_limit(); ++id) {
    if (!used_tokens.find_token(id))
      all_entries.push_back({placeholders.emplace_back(fmt::format("<|unused {}|>", id)), id});
  }

  JsonWriter out;
  out.object([&] {
    write_special_tokens(special_entries, out.key("added_tokens"));
    out.key("pre_tokenizer").object([&] {
      out.member("type", "Sequence");
      out.key("pretokenizers").array([&] {
        out.object([&] {
          out.member("type", "Split");
          out.key("pattern").object(
              [&] { out.member("Regex", to_oniguruma_syntax(encoding.pattern)); });
          out.member("behavior", "Removed");
          out.member("invert", true);
        });
        write_byte_level(out);
      });
    });
    write_byte_level(out.key("decoder"));
    out.key("model").object([&] {
      out.member("type", "BPE");
      out.member("ignore_merges", true);
      out.member("vocab", Vocabulary(all_entries));
      write_merges(
          ranks, [](TokenId rank) { return -static_cast<double>(rank); }, out.key("merges"));
    });
  });
  return out.take();
}

}  // namespace tokenmill::formats
