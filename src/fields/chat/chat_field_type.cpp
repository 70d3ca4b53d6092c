#include <algorithm>

#include "chat/options.h"
#include "fields/chat/chat_field_reader.h"
#include "fields/declared_field_type.h"
#include "fields/saved_tokenizer.h"
#include "tokenmill/base/error.h"
#include "tokenmill/fields/chat/chat_field.h"
#include "tokenmill/io/host.h"

namespace tokenmill {

void declare(ChatFieldOptions& field, auto&& option) {
  declare(field.chat.columns, option);
  option("tokenizer", field.tokenizer,
         "A directory or Hub name that has a tokenizer and its chat template.");
  declare(field.chat, option);
}

namespace {

bool makes_multiple_samples(const FieldOptions& field) {
  const auto* options = field.find<ChatFieldOptions>();
  return options != nullptr && options->chat.reasoning == ChatOptions::Reasoning::kPerTurn;
}

class ChatFieldType final : public DeclaredFieldType<ChatFieldOptions, ChatFieldReader> {
 public:
  ChatFieldType()
      : DeclaredFieldType({.name = "chat",
                           .description = "A conversation, stored as token ids and a loss mask.",
                           .path_option_keys = {"template"},
                           .stored_file_patterns = {kSavedTokenizerPattern},
                           .is_default_split_key = true}) {}

  void clear_paths(FieldOptions& field) const override {
    get_options(field).chat.template_file.reset();
  }

  void check_fields(const FieldOptions& field,
                    std::span<const FieldOptions> fields) const override {
    if (makes_multiple_samples(field) && std::ranges::count_if(fields, makes_multiple_samples) > 1)
      throw OptionError("reasoning", "only one field can have reasoning per_turn");
  }

  [[nodiscard]] std::unique_ptr<Field> create_field(const FieldOptions& field,
                                                    const FieldContext& context) const override {
    ChatFieldOptions options = get_options(field);
    for (const FieldOptions& other : context.fields) {
      if (!other.get_type().traits.copies_columns) continue;
      for (const ColumnRequest& column : other.get_columns())
        options.chat.columns.stored_columns.push_back(column.name);
    }
    return make_chat_field(std::move(options), context.host.render_chats, context.tokenizer_path,
                           context.stored_tokenizer_name);
  }
};

}  // namespace

const FieldType& ChatFieldOptions::get_type() {
  static const ChatFieldType type;
  return type;
}

}  // namespace tokenmill
