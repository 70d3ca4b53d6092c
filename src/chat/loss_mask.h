#pragma once

#include "base/lazy.h"
#include "chat/turns.h"
#include "tokenmill/chat/chat_template.h"

namespace tokenmill::chat {

/// Converts rendered chats to ids and loss masks. A token is trained on if it overlaps a trained
/// turn. Thread-safe.
class SampleEncoder {
 public:
  explicit SampleEncoder(const Tokenizer& tokenizer);

  /// Only turns of messages from `first_trained_index` on are trained on. Throws DataError.
  [[nodiscard]] ChatSample encode(const Conversation& conversation,
                                  const RenderedChat& rendered_chat,
                                  std::size_t first_trained_index) const;

 private:
  // The tokenizer stages for text that contains `kEscapeMarker`, which is inserted into a control
  // token's text in a message so that it stays text. `model` never matches a special token in text.
  struct EscapedTextStages {
    explicit EscapedTextStages(const Definition& definition);
    Segmenter segmenter;
    std::shared_ptr<const Model> model;
  };

  void append_range(std::string_view text, IndexRange range,
                    std::span<const IndexRange> trained_ranges, ChatSample& out) const;
  [[nodiscard]] std::vector<Token> tokenize_escaped(std::string_view text) const;

  // Has no post-processor: the template writes any BOS token, and offsets must not be trimmed.
  Tokenizer tokenizer_;
  Lazy<EscapedTextStages> escaped_text_stages_;
};

/// Truncates `sample` to `max_length` tokens, and returns the number of tokens removed.
std::size_t truncate_sample(ChatSample& sample, std::size_t max_length,
                            ChatOptions::Truncation mode);

}  // namespace tokenmill::chat
