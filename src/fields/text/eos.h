#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tokenizer/model_directory.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

/// The token that ends each document.
struct Eos {
  std::string token;
  TokenId id;
  /// What selected the token, for messages and the manifest, such as "the eos option".
  std::string_view chosen_by;

  void write_json(JsonWriter& out) const;
};

/// Selects the EOS token. `option` is "auto", "none" or a token. `tokenizer` is the text tokenizer
/// of `directory`, whose config files are consulted for "auto".
std::optional<Eos> choose_eos(const std::string& option, const Tokenizer& tokenizer,
                              ModelDirectory& directory);

/// Returns a note for the summary if Megatron would use a token other than `eos` as its
/// end-of-document (EOD) token.
std::optional<std::string> describe_eod_mismatch(const Eos& eos, const Tokenizer& tokenizer,
                                                 const ModelDirectory& directory);

}  // namespace tokenmill
