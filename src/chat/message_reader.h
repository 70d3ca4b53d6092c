#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chat/conversation.h"

namespace tokenmill::chat {

/// Converts the message formats of the common fine-tuning frameworks to `Message`. All methods
/// throw DataError.
class MessageReader {
 public:
  /// `owner` owns the JSON that the messages refer to. `ignored_keys` is the option
  /// `ignore_message_keys`: keys to treat as metadata. Both arguments must outlive the reader.
  MessageReader(Conversation& owner, std::span<const std::string> ignored_keys)
      : owner_(owner), ignored_keys_(ignored_keys) {}

  /// Appends a list of messages, or a single one, to `out`. An item may also be a whole exchange:
  /// `[question, answer]`, `{input, output}` or `{human, assistant}`. Unless `is_trainable`, no
  /// message is trained on, whatever its flags.
  void read_messages(Json list, bool is_trainable, std::vector<Message>& out) const;

  /// Sets `message.content` and `message.parts` from a string or a list of text parts.
  static void read_content(Json content, Message& message);

  /// Returns `{"type": "function", "function": function}`, the form of a tool and of a tool call.
  [[nodiscard]] Json wrap_function(Json function) const;

  /// Whether `json` has the role and the content under ShareGPT's keys, `from` and `value`.
  static bool is_share_gpt(Json json) { return !json.find("role") && json.find("from"); }

  /// Whether `json` is an object with a known role, and with content or tool calls.
  static bool is_message(Json json);

 private:
  [[nodiscard]] Json normalize_call(Json call) const;
  [[nodiscard]] std::optional<Json> find_member(Json json, std::string_view key) const;
  [[nodiscard]] std::optional<bool> read_training_flags(Json json, bool is_assistant) const;
  [[nodiscard]] bool is_trained(Json json, const Message& message) const;
  void reject_unsupported_keys(Json json, const Message& message) const;
  void read_calls(Json json, Message& message) const;
  void read_calls_from_content(Json content, Message& message) const;
  void read_message(Json json, bool is_trainable, std::vector<Message>& out) const;
  bool read_exchange(Json json, bool is_trainable, std::vector<Message>& out) const;

  Conversation& owner_;
  std::span<const std::string> ignored_keys_;
};

}  // namespace tokenmill::chat
