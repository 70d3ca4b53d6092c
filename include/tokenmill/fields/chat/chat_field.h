#pragma once

#include <memory>
#include <string>

#include "tokenmill/chat/chat_template.h"
#include "tokenmill/fields/field_type.h"

namespace tokenmill {

struct ChatFieldOptions {
  static const FieldType& get_type();

  std::string name = "chat";
  std::string tokenizer;
  ChatOptions chat;
};

std::vector<ColumnRequest> get_column_requests(const ChatFieldOptions& options);

/// Creates a field that encodes conversations as token ids and a loss mask. `tokenizer_path` and
/// `stored_name` are as in `make_text_field`. Throws OptionError.
std::unique_ptr<Field> make_chat_field(ChatFieldOptions options, RenderChats render,
                                       const std::string& tokenizer_path,
                                       std::string stored_name = "tokenizer.json");

}  // namespace tokenmill
