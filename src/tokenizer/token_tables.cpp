#include "tokenizer/token_tables.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// `Tokenizer::id_to_token` cannot be used here: it returns added tokens in normalized form, so its
// result depends on the normalizer.
std::optional<std::string_view> find_token(const Definition& definition, TokenId id) {
  const auto added = std::ranges::lower_bound(definition.added_tokens, id, {}, &AddedToken::id);
  if (added != definition.added_tokens.end() && added->id == id) return added->content;
  return definition.model->get_vocabulary().find_token(id);
}

}  // namespace

std::optional<std::string> describe_token_table_difference(const Tokenizer& first,
                                                           const Tokenizer& second) {
  const std::size_t id_limit = std::max(first.get_id_limit(), second.get_id_limit());
  for (std::size_t id = 0; id < id_limit; ++id) {
    const auto first_token = find_token(first.get_definition(), id);
    const auto second_token = find_token(second.get_definition(), id);
    if (first_token == second_token) continue;
    return fmt::format("id {} is {} in one and {} in the other", id,
                       first_token ? quote(*first_token) : "unused",
                       second_token ? quote(*second_token) : "unused");
  }
  return std::nullopt;
}

}  // namespace tokenmill
