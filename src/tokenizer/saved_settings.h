#pragma once

#include <optional>
#include <string>

#include "tokenmill/tokenizer/definition.h"

/// A SentencePiece tokenizer encodes the text of its control tokens as ordinary text, and
/// `tokenizer.json` has no key for that setting. The setting is saved as "encode_special_tokens"
/// under "model", where `tokenizers` ignores unknown keys. The setting is a default for callers,
/// and not part of a Definition's own JSON or fingerprint.
namespace tokenmill {

/// The base class of the models that a SentencePiece file converts to.
class SavedSettings {
 public:
  explicit SavedSettings(Json model);

  /// Returns the setting in the file that `definition` was loaded from, if it has one.
  static std::optional<bool> find_encode_special_tokens(const Definition& definition);
  /// Returns the text of a `tokenizer.json` for `definition`, with the setting if there is one.
  static std::string format_json(const Definition& definition,
                                 std::optional<bool> encode_special_tokens, bool pretty);

 private:
  std::optional<bool> encode_special_tokens_;
};

}  // namespace tokenmill
