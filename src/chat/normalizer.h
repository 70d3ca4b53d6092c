#pragma once

#include <vector>

#include "chat/conversation.h"
#include "chat/row_columns.h"

namespace tokenmill::chat {

/// Converts a row in any of the common fine-tuning formats to a `Conversation`. A column or key
/// with a conventional meaning is either applied or reported as an error. Thread-safe.
class Normalizer {
 public:
  /// If `is_prompt_only`, rows are prompts: nothing is trained on, and a string in place of a
  /// list of messages is a user message.
  Normalizer(ChatColumns options, bool is_prompt_only);

  /// The result does not refer to `input`. Throws DataError.
  [[nodiscard]] Conversation normalize_row(const ChatInput& input) const;
  [[nodiscard]] const std::vector<RowColumn>& get_columns() const { return columns_; }

 private:
  ChatColumns options_;
  std::vector<RowColumn> columns_;
  bool is_prompt_only_;
};

}  // namespace tokenmill::chat
