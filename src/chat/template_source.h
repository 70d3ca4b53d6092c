#pragma once

#include <optional>
#include <string>

#include "tokenmill/chat/chat_template.h"

namespace tokenmill::chat {

/// Loads the tokenizer that encodes the rendered conversations of the model at `tokenizer_path`.
Tokenizer load_tokenizer(const std::string& tokenizer_path);

/// The chat templates and related settings from the files beside a tokenizer.
struct TemplateSource {
  /// Throws OptionError if there is no template.
  TemplateSource(const std::string& tokenizer_path, const ChatOptions& options);

  /// The `source` argument of `RenderChats`.
  std::string json;
  /// The text of all templates.
  std::string text;
  /// The declared padding token, or else the declared EOS token.
  std::optional<std::string> padding_token;
};

}  // namespace tokenmill::chat
