#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/names.h"
#include "tokenmill/json/json.h"
#include "tokenmill/tokenizer/ids.h"

/// The normalized form of a conversation. It depends on no template and on no renderer.
namespace tokenmill::chat {

/// Keys of a message whose data only some templates render.
inline constexpr EnumNames<4> kExtensionKeys{"function_calls", "functions", "tools",
                                             "tool_responses"};

struct Message {
  [[nodiscard]] bool is_assistant() const { return role == "assistant"; }
  [[nodiscard]] bool is_system() const { return role == "system" || role == "developer"; }
  [[nodiscard]] bool is_tool() const { return role == "tool" || role == "ipython"; }

  /// One of system, developer, user, assistant, tool and ipython.
  std::string_view role;
  std::optional<std::string> content;
  /// If the row has the content as a list of parts: their texts, which concatenate to `content`.
  std::vector<std::string_view> parts;
  /// For a tool result that the row has as a JSON value: that value. `content` is its JSON text.
  std::optional<Json> structured_content;
  std::optional<std::string_view> reasoning;
  /// Each call is an object with a `name`, or with a `function` that has one.
  std::vector<Json> calls;
  /// For a tool result converted from a format without names: the function that produced it.
  std::string_view function_name;
  /// The JSON object that the message was read from, including the keys that have no member here.
  std::optional<Json> source;
  /// The entries of `kExtensionKeys` for which `source` has data.
  std::vector<std::string_view> extension_keys;
  bool is_trained = false;
  /// The ids that a model generated for this turn.
  std::optional<std::vector<TokenId>> ids;
};

struct Conversation {
  /// Parses `text` into a value that is valid while this conversation or a copy of it exists.
  /// `name` identifies the value in errors. Throws DataError.
  Json parse_json(std::string_view text, std::string_view name) {
    return documents_.emplace_back(text, std::string(name)).get_root();
  }

  std::vector<Message> messages;
  std::vector<Json> tools;
  /// The row's own template variables, such as `enable_thinking` and `documents`.
  std::map<std::string_view, Json, std::less<>> variables;
  /// Whether a system message took precedence over a system column with another text.
  bool overrides_system_column = false;

 private:
  std::vector<JsonDocument> documents_;
};

}  // namespace tokenmill::chat
