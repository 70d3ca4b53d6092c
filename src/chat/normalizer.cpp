#include "chat/normalizer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/names.h"
#include "chat/json_values.h"
#include "chat/message_reader.h"
#include "text/numbers.h"
#include "text/unicode/whitespace.h"
#include "tokenmill/base/error.h"

namespace tokenmill::chat {
namespace {

using enum ColumnKind;

struct Cell {
  std::string_view column;
  std::string_view json;
  ColumnKind kind;
};

// Base names of columns, by what they conventionally hold.
constexpr EnumNames<3> kConversationNames{"messages", "conversations", "conversation"};
constexpr EnumNames<7> kPromptNames{"prompt",   "instruction", "input",  "context",
                                    "question", "query",       "problem"};
constexpr EnumNames<8> kTextNames{"instruction", "question", "query",    "problem",
                                  "output",      "answer",   "response", "solution"};

bool has_role_key(Json json) {
  return json.is_object() && (json.find("role") || json.find("from"));
}

bool is_user_message(const Message& message) { return message.role == "user"; }

bool is_same_message(const Message& first, const Message& second) {
  return first.role == second.role && first.content == second.content &&
         first.reasoning == second.reasoning && first.ids == second.ids &&
         std::ranges::equal(first.calls, second.calls, {}, &Json::dump, &Json::dump);
}

std::string_view trim_text(std::string_view text) {
  text.remove_prefix(skip_whitespace(text, 0));
  return text.substr(0, skip_whitespace_backward(text, text.size(), 0));
}

// Whether `prompt` contains `text` other than by coincidence. A short `text` must be whole lines,
// optionally after a label such as "Input:".
bool embeds_text(std::string_view prompt, std::string_view text) {
  constexpr std::size_t kMinDistinctiveSize = 24;
  constexpr std::ptrdiff_t kMinDistinctiveWordCount = 3;
  text = trim_text(text);
  if (text.size() >= kMinDistinctiveSize ||
      std::ranges::count(text, ' ') + 1 >= kMinDistinctiveWordCount)
    return prompt.contains(text);
  if (text.empty()) return trim_text(prompt).empty();
  constexpr std::size_t kNotFound = std::string_view::npos;
  for (std::size_t offset = 0; (offset = prompt.find(text, offset)) != kNotFound; ++offset) {
    const std::size_t previous = prompt.substr(0, offset).find_last_not_of(" \t");
    const std::size_t next = prompt.find_first_not_of(" \t\r", offset + text.size());
    const bool starts_line = previous == kNotFound || prompt[previous] == '\n' ||
                             (prompt[previous] == ':' && previous + 1 < offset);
    if (starts_line && (next == kNotFound || prompt[next] == '\n')) return true;
  }
  return false;
}

// HH-RLHF and Glaive store a whole conversation as one string with role prefixes.
bool is_transcript(std::string_view text) {
  const std::string folded = fold_name(text);
  return (folded.contains("human:") || folded.contains("user:")) && folded.contains("assistant:");
}

// Whether NeMo's `mask`, the comma-separated roles that are not trained on, lists only user and
// system roles, which are never trained on anyway.
bool is_default_role_mask(Json mask) {
  return mask.is_string() &&
         std::ranges::all_of(std::views::split(mask.string(), ','), [](const auto& role) {
           const std::string name = fold_name(std::string_view(role));
           return name == "user" || name == "human" || name == "system";
         });
}

// Builds the conversation of one row.
class RowNormalizer {
 public:
  RowNormalizer(const ChatColumns& options, bool is_prompt_only, const ChatInput& input)
      : options_(options),
        is_prompt_only_(is_prompt_only),
        input_(input),
        reader_(conversation_, options.ignored_message_keys) {}

  Conversation normalize(std::span<const RowColumn> columns) && {
    collect_cells(columns);
    const std::optional<Cell> messages = select_messages();
    read_prompt();
    if (messages) read_messages(*messages);
    // The loss mask is applied first, because other columns add messages that it does not cover.
    // The columns that are only checked come last.
    apply_cells([](ColumnKind kind) { return kind == kLossMask; });
    apply_cells([](ColumnKind kind) { return kind > kPrompt && kind < kLossMask; });
    apply_cells([](ColumnKind kind) { return kind > kLossMask; });
    check_has_prompt();
    if (!input_.tools.empty()) {
      conversation_.tools.clear();
      set_tools(parse_cell({"tools", input_.tools}), /*are_bare_functions=*/false);
    }
    if (!input_.enable_thinking.empty()) {
      conversation_.variables.erase("enable_thinking");
      set_enable_thinking(input_.enable_thinking);
    }
    return std::move(conversation_);
  }

 private:
  void collect_cells(std::span<const RowColumn> columns) {
    if (!input_.messages.empty()) return cells_.push_back({"messages", input_.messages, kMessages});
    for (const RowColumn& column : columns) {
      const auto cell = std::ranges::find(input_.row, column.name, &ChatCell::column);
      if (cell == input_.row.end()) {
        if (column.is_required) throw DataError("the row has no column " + quote(column.name));
      } else if (cell->json != "null" && cell->json != "NaN") {  // pandas writes NaN for null.
        cells_.push_back({column.name, cell->json, column.kind});
      }
    }
  }

  // Returns nothing for a prompt that consists of the `prompt` columns alone.
  std::optional<Cell> select_messages() {
    if (const auto cell = std::ranges::find(cells_, kMessages, &Cell::kind); cell != cells_.end())
      return *cell;
    if (is_prompt_only_ && !options_.prompt.empty()) return std::nullopt;
    if (options_.messages || !get_paired_column(options_.field_name).empty())
      throw DataError("the column " + quote(options_.messages.value_or(options_.field_name)) +
                      " is null");
    // TRL's prompt-only and prompt-completion rows need no options.
    const auto prompt = std::ranges::find(cells_, "prompt", &Cell::column);
    const auto messages =
        is_prompt_only_ ? prompt : std::ranges::find(cells_, "completion", &Cell::column);
    if (messages == cells_.end() ||
        (options_.prompt.empty() ? prompt == cells_.end() : messages->kind == kPrompt))
      throw DataError(
          fmt::format("no column {}messages or conversations; name it with `column`",
                      options_.field_name.empty() ? "" : quote(options_.field_name) + ", "));
    if (options_.prompt.empty()) prompt->kind = kPrompt;
    messages->kind = kMessages;
    return *messages;
  }

  Json parse_cell(const Cell& cell) {
    const Json value = conversation_.parse_json(cell.json, cell.column);
    if (!input_.has_added_nulls || !cell.json.contains("null")) return value;
    return conversation_.parse_json(dump_without_nulls(value), cell.column);
  }

  // Like `parse_cell`, but converts a number to a string with its JSON text.
  Json parse_text_cell(const Cell& cell) {
    const bool is_number = cell.json.find_first_of("-0123456789") == 0;
    return is_number ? conversation_.parse_json(fmt::format("\"{}\"", cell.json), cell.column)
                     : parse_cell(cell);
  }

  // Whether a string in `cell` is text even if it is the JSON of messages.
  [[nodiscard]] bool is_text_column(const Cell& cell) const {
    const std::string name = get_base_name(cell.column);
    if (std::ranges::contains(kTextNames, name)) return true;
    if (cell.kind == kPrompt) return name == "input" && options_.prompt.size() > 1;
    // The answer to a text prompt is text, except in formats such as UltraFeedback's.
    return has_text_prompt_ && get_paired_column(name).empty() &&
           !std::ranges::contains(kConversationNames, name);
  }

  // Returns messages, which a string may hold as JSON, or else a string of ordinary text.
  Json parse_messages(const Cell& cell, bool may_be_empty_list) {
    const Json value = parse_text_cell(cell);
    if (!value.is_string() || !trim_text(value.string()).starts_with('[')) return value;
    const std::string name = get_base_name(cell.column);
    const bool requires_messages =
        std::ranges::contains(kConversationNames, name) ||
        (cell.kind == kMessages && prompt_message_count_ == 0 && !is_prompt_only_);
    if (!requires_messages && is_text_column(cell)) return value;
    for (const std::string_view start : {"[{'role': ", "[{'from': ", "[{'content': "}) {
      if (value.string().starts_with(start))
        value.fail("the messages are written as a Python literal; write them as JSON");
    }
    const Json decoded = decode_embedded_json(value, conversation_);
    if (decoded.is_string() && cell.kind == kMessages && value.string().starts_with(R"([{"role":)"))
      value.fail("the messages are invalid or truncated JSON; fix the cell");
    if (!decoded.is_array()) return value;
    if (decoded.size() == 0) return may_be_empty_list ? decoded : value;
    if (name.ends_with("history")) return decoded;
    const std::vector<Json> items = decoded.items();
    return std::ranges::all_of(items, has_role_key) &&
                   (requires_messages || std::ranges::any_of(items, MessageReader::is_message))
               ? decoded
               : value;
  }

  void read_prompt() {
    std::vector<Message>& messages = conversation_.messages;
    bool continues_text = false;
    bool has_empty_text = false;
    for (const Cell& cell : cells_) {
      if (cell.kind != kPrompt) continue;
      has_separate_prompt_ = true;
      const Json value =
          parse_messages(cell, options_.prompt.size() < 2 || cell.column.ends_with("history"));
      if (!value.is_string()) {
        reader_.read_messages(value, /*is_trainable=*/false, messages);
        continues_text = false;
      } else if (value.string().empty()) {
        has_empty_text = true;
      } else if (std::exchange(continues_text, true)) {
        messages.back().content.value().append("\n").append(value.string());
      } else {
        messages.push_back({.role = "user", .content = std::string(value.string())});
      }
    }
    if (messages.empty() && has_empty_text) messages.push_back({.role = "user", .content = ""});
    has_text_prompt_ = continues_text || has_empty_text;
    if (!has_separate_prompt_ && input_.messages.empty() && !options_.prompt.empty())
      throw DataError("the column " + quote(options_.prompt[0]) + " is null");
  }

  void read_messages(const Cell& cell) {
    std::vector<Message>& messages = conversation_.messages;
    prompt_message_count_ = messages.size();
    messages_column_ = cell.column;
    const std::string paired_column = get_paired_column(cell.column);
    is_preference_ = !paired_column.empty();
    const Json value = parse_messages(cell, prompt_message_count_ == 0 || is_prompt_only_);
    if (value.is_string()) return read_text(value);
    reader_.read_messages(value, !is_prompt_only_, messages);
    if (prompt_message_count_ > 0 && messages.size() > prompt_message_count_) join_prompt(value);
    if (is_preference_ && prompt_message_count_ == 0) mask_common_prefix(paired_column);
  }

  void read_text(Json text) {
    std::vector<Message>& messages = conversation_.messages;
    if (!is_prompt_only_ && prompt_message_count_ == 0)
      text.fail(
          is_transcript(text.string())
              ? "expected a list of messages, found a transcript in one string; split it into "
                "messages with role and content, or encode it with a field of `type=text`"
              : "expected a list of messages; for a completion, set `prompt`");
    if (is_prompt_only_ && std::ranges::any_of(messages, is_user_message)) {
      // `text` is the answer, which a prompt must not contain, so it is omitted. That is an error
      // if the column's name is conventional for a prompt.
      if (!is_blank(text) && std::ranges::contains(kPromptNames, get_base_name(messages_column_)))
        text.fail(
            fmt::format("with `add_generation_prompt`, a text after `prompt` is an answer and "
                        "is omitted; remove `column`, and set `prompt: [{}, {}]`",
                        fmt::join(options_.prompt, ", "), messages_column_));
      return;
    }
    has_separate_prompt_ = true;
    messages.push_back({.role = is_prompt_only_ ? "user" : "assistant",
                        .content = std::string(text.string()),
                        .is_trained = !is_prompt_only_});
  }

  // Returns the number of leading messages in `rest` that repeat `prompt`, or 0.
  [[nodiscard]] std::size_t count_repeated_messages(std::span<const Message> prompt,
                                                    std::span<const Message> rest) const {
    if (rest[0].is_assistant()) return 0;
    if (!has_text_prompt_ || prompt.size() > 1)
      return std::ranges::starts_with(rest, prompt, is_same_message) ? prompt.size() : 0;
    const auto match = std::ranges::find_if(rest, [&](const Message& message) {
      return is_user_message(message) &&
             embeds_text(message.content.value_or(""), prompt[0].content.value_or(""));
    });
    return match == rest.end() ? 0 : static_cast<std::size_t>(match - rest.begin()) + 1;
  }

  // The messages of `list` either continue the prompt or, as in UltraFeedback, are the whole
  // conversation and repeat the prompt.
  void join_prompt(Json list) {
    std::vector<Message>& messages = conversation_.messages;
    const auto prompt = std::span(messages).first(prompt_message_count_);
    const auto rest = std::span(messages).subspan(prompt_message_count_);
    if (const std::size_t repeated_count = count_repeated_messages(prompt, rest);
        repeated_count > 0) {
      for (Message& message : rest.first(repeated_count)) message.is_trained = false;
      messages.erase(messages.begin(), messages.begin() + std::ssize(prompt));
      prompt_message_count_ = 0;
      has_separate_prompt_ = false;
    } else if (!rest[0].is_assistant() && (is_user_message(prompt.back()) || rest[0].is_system())) {
      list.fail(
          "the messages after a prompt must start with the assistant; if they are the whole "
          "conversation, remove `prompt`");
    }
    if (!is_prompt_only_ || !messages.back().is_assistant()) return;
    // The final answer is not part of an RL prompt.
    const auto last_question = std::ranges::find_last_if(messages, is_user_message);
    if (last_question.empty()) return;
    const auto answer =
        std::max(last_question.begin() + 1,
                 messages.begin() + static_cast<std::ptrdiff_t>(prompt_message_count_));
    messages.erase(answer, messages.end());
  }

  // As in TRL's `extract_prompt`, the common prefix of the two conversations of a preference pair
  // is the prompt, and never includes the last message of either conversation.
  void mask_common_prefix(std::string_view paired_column) {
    const auto cell = std::ranges::find(cells_, paired_column, &Cell::column);
    if (is_prompt_only_ || cell == cells_.end()) return;
    const Json list = decode_embedded_json(parse_cell(*cell), conversation_);
    if (!list.is_array()) return;
    std::vector<Message> paired_messages;
    reader_.read_messages(list, /*is_trainable=*/false, paired_messages);
    std::vector<Message>& messages = conversation_.messages;
    for (std::size_t index = 0; index + 1 < std::min(messages.size(), paired_messages.size()) &&
                                is_same_message(messages[index], paired_messages[index]);
         ++index)
      messages[index].is_trained = false;
  }

  // Throws DataError if the messages are only answers and tool results, and their column's name is
  // not conventional for a conversation. They are then a completion whose prompt column is not
  // selected.
  void check_has_prompt() const {
    const std::vector<Message>& messages = conversation_.messages;
    if (is_prompt_only_ || prompt_message_count_ > 0 || messages.empty() ||
        !input_.messages.empty() ||
        !std::ranges::all_of(
            messages,
            [](const Message& message) { return message.is_assistant() || message.is_tool(); }) ||
        std::ranges::contains(kConversationNames, get_base_name(messages_column_)))
      return;
    throw DataError(fmt::format(
        "{}: the messages have no user or system turn; name the prompt's column with `prompt`",
        messages_column_));
  }

  void apply_cells(bool (*is_selected)(ColumnKind)) {
    for (const Cell& cell : cells_) {
      try {
        if (is_selected(cell.kind)) apply_cell(cell);
      } catch (const DataError& error) {
        throw DataError(fmt::format("{}; if the column {} is metadata, add it to ignore_columns",
                                    error.what(), quote(cell.column)));
      }
    }
  }

  void apply_cell(const Cell& cell) {
    if (cell.kind == kEnableThinking) return set_enable_thinking(cell.json);
    if (cell.kind > kLossMask) return check_unused_cell(cell);
    if (!input_.tools.empty() && (cell.kind == kTools || cell.kind == kFunctions)) return;
    const Json value = parse_cell(cell);
    if (is_blank(value)) return;
    if (cell.kind == kSystem) return set_system(value);
    const Json decoded = decode_embedded_json(value, conversation_);
    switch (cell.kind) {
      case kHistory:
        return insert_history(decoded);
      case kTemplateVariables:
        return decoded.for_each_member(std::bind_front(&RowNormalizer::set_variable, this));
      case kDocuments:
        return set_variable("documents", decoded);
      case kLossMask:
        return apply_loss_mask(decoded);
      default:
        return set_tools(decoded, cell.kind == kFunctions);
    }
  }

  // A bare function lacks the `{"type": "function", "function": ...}` wrapper of a tool.
  void set_tools(Json list, bool are_bare_functions) {
    if (is_blank(list)) return;
    list = decode_embedded_json(list, conversation_);
    if (!list.is_array() && !list.is_object()) list.fail("expected a list of tools");
    // LLaMA-Factory's ShareGPT rows list bare functions, which it wraps before rendering.
    const bool is_share_gpt =
        std::ranges::any_of(conversation_.messages, [](const Message& message) {
          return message.source && MessageReader::is_share_gpt(*message.source);
        });
    std::vector<Json> tools;
    for (const Json item : get_items(list)) {
      const Json tool = decode_embedded_json(item, conversation_);
      const bool is_bare = are_bare_functions || (is_share_gpt && tool.is_object() &&
                                                  tool.find("name") && !tool.find("type"));
      tools.push_back(is_bare ? reader_.wrap_function(tool) : tool);
    }
    if (!conversation_.tools.empty() &&
        !std::ranges::equal(tools, conversation_.tools, {}, &Json::dump, &Json::dump))
      list.fail("another column has different tools");
    conversation_.tools = std::move(tools);
  }

  // As in Axolotl, LLaMA-Factory and ms-swift, the system column is a default for rows without a
  // system message.
  void set_system(Json content) {
    Message system{.role = "system"};
    MessageReader::read_content(content, system);
    std::vector<Message>& messages = conversation_.messages;
    if (messages.empty()) return;
    if (!messages[0].is_system()) {
      messages.insert(messages.begin(), std::move(system));
    } else if (messages[0].content != system.content) {
      if (!messages[0].source) content.fail("another column has a different system prompt");
      if (messages[0].content.value_or("").empty()) {
        messages[0] = std::move(system);
      } else {
        conversation_.overrides_system_column = true;
      }
    }
  }

  // As in LLaMA-Factory, earlier answers are trained on, except in a preference pair.
  void insert_history(Json history) {
    if (!has_separate_prompt_)
      history.fail("a history requires a separate prompt, but this row has a whole conversation");
    if (!history.is_array()) history.fail("expected a list of [question, answer] pairs");
    std::vector<Message> earlier;
    reader_.read_messages(history, !is_prompt_only_ && !is_preference_, earlier);
    std::vector<Message>& messages = conversation_.messages;
    messages.insert_range(std::ranges::find_if_not(messages, &Message::is_system), earlier);
  }

  void set_enable_thinking(std::string_view json) {
    const auto is_enabled = parse_boolean(json);
    if (!is_enabled)
      throw DataError("enable_thinking: expected true or false, found " + quote(json));
    set_variable("enable_thinking",
                 conversation_.parse_json(*is_enabled ? "true" : "false", "enable_thinking"));
  }

  void set_variable(std::string_view name, Json value) {
    // The parameters of `apply_chat_template` that are not variables, and the renderer's `__marks`.
    constexpr EnumNames<9> kReservedNames{"messages",
                                          "conversation",
                                          "chat_template",
                                          "truncation",
                                          "max_length",
                                          "padding",
                                          "__marks",
                                          "add_generation_prompt",
                                          "continue_final_message"};
    if (value.is_null()) return;
    if (name == "tools") return set_tools(value, /*are_bare_functions=*/false);
    if (name == "documents" && is_blank(value)) return;
    if (std::ranges::contains(kReservedNames, name)) {
      if (parse_boolean(value.dump()) == (name == "add_generation_prompt" && is_prompt_only_))
        return;
      value.fail("this is not a template variable, and cannot differ between rows");
    }
    const auto [entry, is_new] = conversation_.variables.emplace(name, value);
    if (!is_new && entry->second.dump() != value.dump())
      value.fail(fmt::format("another column has a different value for {}", name));
  }

  void apply_loss_mask(Json mask) {
    if (is_prompt_only_) return;
    const std::span messages = std::span(conversation_.messages).subspan(prompt_message_count_);
    if (!mask.is_array() || mask.size() != messages.size())
      mask.fail(fmt::format("expected a 0 or 1 for each of the {} messages", messages.size()));
    for (std::size_t index = 0; const Json item : mask.items()) {
      Message& message = messages[index++];
      const auto is_trained = parse_boolean(item.dump());
      if (!is_trained) item.fail("expected 0 or 1");
      if (*is_trained && !message.is_assistant())
        item.fail("only the assistant's turns can be trained on");
      message.is_trained = message.is_trained && *is_trained;
    }
  }

  [[nodiscard]] bool is_in_prompt(Json value) const {
    return value.is_string() &&
           std::ranges::any_of(conversation_.messages, [&](const Message& message) {
             return !message.is_trained && message.content &&
                    embeds_text(*message.content, value.string());
           });
  }

  // Whether `list` has a message with a text that the conversation lacks.
  [[nodiscard]] bool has_omitted_message(Json list) const {
    return list.is_array() && std::ranges::any_of(list.items(), [&](Json item) {
             const auto content =
                 MessageReader::is_message(item)
                     ? item.find(MessageReader::is_share_gpt(item) ? "value" : "content")
                     : std::nullopt;
             return content && content->is_string() && !is_blank(*content) &&
                    std::ranges::none_of(conversation_.messages, [&](const Message& message) {
                      return message.content && embeds_text(*message.content, content->string());
                    });
           });
  }

  // Returns the options that add `column` to the prompt.
  [[nodiscard]] std::string format_prompt_remedy(std::string_view column) const {
    if (!options_.prompt.empty() && get_base_name(column) == "instruction")
      return fmt::format("set `prompt: [{}, {}]`", column, fmt::join(options_.prompt, ", "));
    if (!options_.prompt.empty())
      return fmt::format("set `prompt: [{}, {}]`", fmt::join(options_.prompt, ", "), column);
    return fmt::format("{}set `prompt: [{}, {}]`", options_.messages ? "remove `column`, and " : "",
                       is_prompt_only_ ? messages_column_ : "prompt", column);
  }

  // Like `describe_omission`, for a column whose name is conventional for a prompt or a part of
  // one.
  std::string describe_prompt_omission(const Cell& cell) {
    const std::vector<Message>& messages = conversation_.messages;
    const std::string name = get_base_name(cell.column);
    const bool lacks_user_turn = !has_separate_prompt_ && !messages.empty() &&
                                 std::ranges::none_of(messages, is_user_message);
    const bool may_extend_prompt =
        has_separate_prompt_ && !std::ranges::contains(kConversationNames, name);
    if (!lacks_user_turn && !may_extend_prompt && (name != "prompt" || !cell.json.contains('[')))
      return "";
    const Json value = parse_text_cell(cell);
    if (is_blank(value) || is_in_prompt(value)) return "";
    if (lacks_user_turn)
      return fmt::format("the messages have no user turn without this column; set `prompt={}`",
                         cell.column);
    if (cell.kind == kUnselectedPrompt) {
      const Json decoded = decode_embedded_json(value, conversation_);
      if (has_omitted_message(decoded))
        return "it has a message that the conversation lacks; add the column to `prompt`";
      if (!may_extend_prompt || !decoded.is_string()) return "";
      // A `prompt` that contains the selected question is a preformatted copy of the question.
      if (name == "prompt" && std::ranges::any_of(messages, [&](const Message& message) {
            return is_user_message(message) &&
                   embeds_text(value.string(), message.content.value_or(""));
          }))
        return "";
    }
    return "it is not empty, and is not in the prompt; " + format_prompt_remedy(cell.column);
  }

  // Returns why the conversation is wrong without `cell`, or an empty string.
  std::string describe_omission(const Cell& cell) {
    const std::vector<Message>& messages = conversation_.messages;
    const auto has_value = [&] { return !is_blank(parse_cell(cell)); };
    if (cell.kind == kPromptSupplement || cell.kind == kUnselectedPrompt)
      return describe_prompt_omission(cell);
    if (cell.kind == kUnselectedTools && conversation_.tools.empty() && input_.tools.empty() &&
        has_value())
      return fmt::format("the row has tools here, but none in the column {}; set `tools={}`",
                         quote(options_.tools), cell.column);
    if (cell.kind == kUnselectedAnswer && !is_prompt_only_ && !messages.empty() &&
        messages.back().role == "user" && has_value())
      return fmt::format(
          "the messages have no final answer without this column; name their column with `prompt`, "
          "and set `column={}`",
          cell.column);

    if (std::ranges::contains(options_.stored_columns, cell.column)) return "";
    if (cell.kind == kMedia && has_value()) return "only text can be encoded; remove the row";
    if (is_prompt_only_) return "";
    if (cell.kind == kMaskedRoles && has_value() && !is_default_role_mask(parse_cell(cell)))
      return "only the assistant's turns can be trained on, so the masked role must be User; use "
             "the message key train to exclude an answer";
    // An integer `label` is usually a class, except beside KTO's `completion`.
    if (cell.kind == kLabel && parse_boolean(cell.json) == false &&
        (cell.column.ends_with("kto_tag") || !cell.json.contains('0') ||
         get_base_name(messages_column_) == "completion"))
      return "false or 0 marks an undesirable answer; remove the row, or store the column in a "
             "value "
             "field";
    const auto weight = parse_number<double>(unquote_number(cell.json));
    if (cell.kind == kWeight && weight && *weight != 1)
      return fmt::format(
          "a loss mask cannot hold the row's weight {}; store the column in a value field",
          *weight);
    return "";
  }

  void check_unused_cell(const Cell& cell) {
    if (const std::string omission = describe_omission(cell); !omission.empty())
      throw DataError(fmt::format("{}: {}", cell.column, omission));
  }

  const ChatColumns& options_;
  // Whether the conversation is a prompt for generation, with no final answer to train on.
  bool is_prompt_only_;
  const ChatInput& input_;
  Conversation conversation_;
  MessageReader reader_;
  std::vector<Cell> cells_;
  // Whether the row has its prompt in columns of its own, and not within a whole conversation.
  bool has_separate_prompt_ = false;
  // Whether the prompt's columns end in text, and not in a list of messages.
  bool has_text_prompt_ = false;
  // Whether the messages column is half of a preference pair, such as `chosen`.
  bool is_preference_ = false;
  std::string_view messages_column_;
  // The number of messages that came from the prompt's columns.
  std::size_t prompt_message_count_ = 0;
};

}  // namespace

Normalizer::Normalizer(ChatColumns options, bool is_prompt_only)
    : options_(std::move(options)),
      columns_(list_row_columns(options_)),
      is_prompt_only_(is_prompt_only) {}

Conversation Normalizer::normalize_row(const ChatInput& input) const {
  return RowNormalizer(options_, is_prompt_only_, input).normalize(columns_);
}

}  // namespace tokenmill::chat
