#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

/// Decodes ids as a model produces them, and returns each character as soon as it is complete. The
/// results of `step` and the final `flush` concatenate to the result of `decode` for all ids,
/// without the prompt's text. The exception is a run of byte-fallback tokens that becomes invalid
/// after one of its characters was returned: `decode` also replaces that character with U+FFFD.
class DecodeStream {
 public:
  explicit DecodeStream(std::vector<TokenId> prompt = {}, bool skip_special_tokens = false)
      : prompt_(std::move(prompt)), skip_special_tokens_(skip_special_tokens) {}

  /// Returns the text that `ids` complete, if any.
  std::optional<std::string> step(const Tokenizer& tokenizer, std::span<const TokenId> ids);
  /// Returns the buffered text, with U+FFFD for an incomplete character.
  std::optional<std::string> flush(const Tokenizer& tokenizer);

 private:
  void consume_prompt(const Tokenizer& tokenizer);
  // Returns whether the emitted text is known to be non-empty and to end at a character boundary.
  [[nodiscard]] bool has_complete_prefix() const;
  std::optional<std::string> emit_new_text(const Tokenizer& tokenizer, const std::string& text);

  std::vector<TokenId> prompt_;
  bool skip_special_tokens_;
  // A few ids whose text was already emitted, followed by the pending ids, whose text was not. The
  // emitted ids are kept because a token's text depends on the preceding tokens.
  std::vector<TokenId> window_;
  // The number of leading ids in `window_` that were already emitted.
  std::size_t emitted_id_count_ = 0;
  // True while the window ends in a run of byte tokens that no further byte can make valid.
  bool is_in_invalid_run_ = false;
  // The text of the emitted ids in `window_`. There are several candidates if the prompt may end
  // inside a character, and none while the decode table alone determines the text of each id.
  std::vector<std::string> emitted_texts_{""};
};

}  // namespace tokenmill
