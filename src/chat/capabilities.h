#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "chat/conversation.h"

namespace tokenmill::chat {

/// A tool in OpenAI's form, for the synthetic conversations that probe a template.
inline constexpr std::string_view kProbeTool =
    R"({"type":"function","function":{"name":"f","description":"d","parameters":{"type":"object","properties":{"k":{"type":"string","description":"d"}},"required":["k"]}}})";

/// The input forms that a template renders correctly.
struct Capabilities {
  enum class ArgumentsForm : std::uint8_t { kAsGiven, kObject, kString };

  /// Returns the role to pass to the template for `message`.
  [[nodiscard]] std::string_view get_role(const Message& message) const;
  /// Whether the template renders a list of text parts as the content of `message`.
  [[nodiscard]] bool accepts_parts(const Message& message) const;

  /// The form of a tool call's `arguments`.
  ArgumentsForm arguments_form = ArgumentsForm::kAsGiven;
  bool has_developer_role = true;
  bool has_ipython_role = true;
  /// Whether content that is a plain string is lost, as in some vision models' templates.
  bool requires_parts = false;
  /// The result of `accepts_parts` for each kind of message. An answer is an assistant's message.
  struct {
    bool system = false;
    bool user = false;
    bool answer = false;
    bool answer_with_calls = false;
    bool tool = false;
  } parts_support;
  /// Whether the template serializes a tool result that is an object.
  bool accepts_structured_results = false;
  bool reads_documents = false;
  /// The entries of `kExtensionKeys` that the template does not read.
  std::vector<std::string_view> unread_message_keys;
};

/// Renders a JSON list of `messages`, with `documents` unless that JSON text is empty. Returns
/// nothing if the template fails.
using RenderProbe = std::function<std::optional<std::string>(std::string_view messages,
                                                             std::string_view documents)>;

/// Finds a template's capabilities by rendering synthetic conversations.
Capabilities probe_capabilities(const RenderProbe& render);

}  // namespace tokenmill::chat
