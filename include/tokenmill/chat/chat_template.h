#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tokenmill/chat/renderer.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {

/// Selects the columns of a row that form its conversation.
struct ChatColumns {
  /// The column of the messages. If unset, the first column present among `field_name`, `messages`,
  /// `conversations` and `conversation`, or else `prompt` with `completion`.
  std::optional<std::string> messages;
  /// The columns that precede `messages` and are not trained on.
  std::vector<std::string> prompt;
  std::string tools = "tools";
  /// Columns and message keys that are metadata, although their names have a conventional meaning.
  std::vector<std::string> ignored_columns;
  std::vector<std::string> ignored_message_keys;

  /// Not an option: the name of the recipe's field, if there is one.
  std::string field_name;
  /// Not an option: the columns that the recipe's other fields store. A label, weight or media
  /// column in this list is available to the training code, and so is not reported as an error.
  std::vector<std::string> stored_columns;
};

struct ChatOptions {
  enum class TrainOn : std::uint8_t { kAll, kLast };
  /// The policy for a template that drops the reasoning of earlier turns: accept that (`kLast`),
  /// make a sample of each turn (`kPerTurn`), or restore the reasoning (`kAll`).
  enum class Reasoning : std::uint8_t { kLast, kPerTurn, kAll };
  enum class Truncation : std::uint8_t { kError, kDrop, kLeft, kRight, kMiddle };

  /// A Jinja file that overrides the tokenizer's template.
  std::optional<std::string> template_file;
  /// A JSON object of additional variables for the template.
  JsonObject variables;
  /// The date that the template uses as the current date.
  std::string date = "2025-01-01";
  /// If true, each row is a prompt: it ends with the header of an answer, and is not trained on.
  bool add_generation_prompt = false;
  TrainOn train_on = TrainOn::kAll;
  Reasoning reasoning = Reasoning::kLast;
  /// Whether the text of a control token in a message is encoded as that token. Control tokens are
  /// the special tokens and the added tokens that occur in the template.
  bool parse_special_tokens = false;
  std::optional<std::uint64_t> max_length;
  Truncation truncation = Truncation::kError;
  ChatColumns columns;

  /// Throws UsageError.
  static ChatOptions from_json(Json json);
};

/// The value of one column in a row, as JSON text.
struct ChatCell {
  std::string_view column;
  std::string_view json;
};

/// One conversation: either `messages`, or a dataset's `row`. An empty string view means that the
/// value is absent.
struct ChatInput {
  /// A JSON list of messages, or a JSON string with the text of one message.
  std::string_view messages;
  /// `tools` and `enable_thinking` are JSON, and override the values in `row`.
  std::string_view tools;
  std::string_view enable_thinking;
  /// The row's cells in the columns of `ChatTemplate::get_column_names`.
  std::vector<ChatCell> row;
  /// Whether null members of objects are removed, because Arrow may have added them for keys that
  /// only other rows have.
  bool has_added_nulls = false;
};

struct ChatSample {
  /// Returns `ids` with -100 where `loss_mask` is 0, as transformers and TRL expect.
  [[nodiscard]] Buffer<std::int64_t> make_labels() const;

  Buffer<TokenId> ids;
  /// 1 for each id to train on.
  Buffer<std::uint8_t> loss_mask;
};

/// The result for one conversation: samples, a drop reason or an error.
struct ChatResult {
  /// One sample or, under `Reasoning::kPerTurn`, one for each trained turn.
  std::vector<ChatSample> samples;
  std::string_view drop_reason;
  std::string error;
  /// The number of control tokens in the messages that were encoded as ordinary text.
  std::uint64_t escaped_control_token_count = 0;
  /// The number of messages whose reasoning the template omitted.
  std::uint64_t dropped_reasoning_count = 0;
  /// The number of tokens removed by truncation, or by dropping an overlong sample.
  std::uint64_t truncated_token_count = 0;
  /// Whether a system message took precedence over a system column with another text.
  bool overrides_system_column = false;
};

/// A model's unmodified chat template with its tokenizer. Cheap to copy, and safe to share among
/// threads.
class ChatTemplate {
 public:
  /// `path` is a tokenizer's directory or file, with `chat_template.jinja` or
  /// `tokenizer_config.json` beside it. Throws OptionError and DataError.
  ChatTemplate(const std::string& path, ChatOptions options, RenderChats render);

  [[nodiscard]] std::vector<ChatResult> encode(std::span<const ChatInput> inputs) const;

  /// Returns the names of the columns that can affect a row's conversation.
  [[nodiscard]] std::vector<std::string> get_column_names() const;
  /// Returns the key that assigns the row to a dataset split: a canonical form of the
  /// conversation's prompt. Returns nothing for an invalid `input`.
  [[nodiscard]] std::optional<std::string> get_split_key(const ChatInput& input) const;

  [[nodiscard]] const Tokenizer& get_tokenizer() const;
  /// Returns the JSON that `RenderChats` receives as `source`.
  [[nodiscard]] const std::string& get_source() const;
  /// Returns the id of the config's padding token, or else of its EOS token.
  [[nodiscard]] std::optional<TokenId> get_padding_id() const;

  struct Impl;

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace tokenmill
