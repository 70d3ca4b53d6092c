#pragma once

#include <optional>
#include <string>

#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

/// Compares two tokenizers' id-to-token tables, and ignores their pipelines and token flags.
/// Returns nullopt if the tables are equal. Otherwise returns a clause for an error message about
/// the lowest id that differs, such as `id 5 is "a" in one and unused in the other`.
std::optional<std::string> describe_token_table_difference(const Tokenizer& first,
                                                           const Tokenizer& second);

}  // namespace tokenmill
