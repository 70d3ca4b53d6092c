#include <algorithm>

#include "chat/normalizer.h"
#include "chat/request.h"
#include "chat/split_key.h"
#include "fuzz/targets.h"

namespace tokenmill::fuzz {
namespace {

// A request holds the variables that a chat template is rendered with. It must be valid JSON, with
// every message of `conversation`.
void check_requests(const chat::Conversation& conversation) {
  using enum chat::Capabilities::ArgumentsForm;
  Definition definition;
  definition.added_tokens = {{.content = "<|end|>", .special = true}};
  const chat::ControlTokens controls(definition, "");
  for (const chat::Capabilities& capabilities :
       {chat::Capabilities{.arguments_form = kString, .reads_documents = true},
        chat::Capabilities{.arguments_form = kObject,
                           .has_developer_role = false,
                           .requires_parts = true,
                           .parts_support = {.user = true, .answer = true}}}) {
    try_run([&] {
      const chat::Request request(conversation, {conversation.messages.size()}, capabilities,
                                  controls, /*escapes_controls=*/true);
      const auto check_json = [&] {
        const JsonDocument variables(request.unmarked_json, "the request");
        check_invariant(variables.get_root()["messages"].size() == conversation.messages.size(),
                        "the request lost a message");
      };
      // Tool arguments parsed from a string may exceed the parser's depth limit in the request.
      // The limit is 128, so a request with at most 100 opening brackets must parse.
      const auto bracket_count = std::ranges::count_if(
          request.unmarked_json, [](char byte) { return byte == '[' || byte == '{'; });
      check_invariant(try_run(check_json) || bracket_count > 100, "the request is not JSON");
    });
  }
}

}  // namespace

// Input: a line with a chat field's options, then a row. Both are JSON objects.
void fuzz_conversation(std::string_view input) {
  const auto [options_json, row_json] = split_first_line(input);
  const ChatOptions options =
      ChatOptions::from_json(JsonDocument(options_json, "options").get_root());
  const JsonDocument row(row_json, "row");
  std::vector<std::pair<std::string_view, std::string>> cells;
  row.get_root().for_each_member(
      [&](std::string_view column, Json value) { cells.emplace_back(column, value.dump()); });
  const chat::Normalizer normalizer(options.columns, options.add_generation_prompt);
  for (const bool has_added_nulls : {false, true}) {
    ChatInput chat_input{.has_added_nulls = has_added_nulls};
    for (const auto& [column, json] : cells) chat_input.row.push_back({column, json});
    const chat::Conversation conversation = normalizer.normalize_row(chat_input);
    for (const chat::Message& message : conversation.messages) {
      check_invariant(message.content || !message.calls.empty(),
                      "a message has no content and no call");
      check_invariant(
          !message.is_trained || (message.is_assistant() && !options.add_generation_prompt),
          "a prompt is trained on");
    }
    check_invariant(!chat::make_split_key(conversation).contains(' '),
                    "the split key has whitespace");
    check_requests(conversation);
  }
}

}  // namespace tokenmill::fuzz
