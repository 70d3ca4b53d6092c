#include "chat/message_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/names.h"
#include "chat/json_values.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill::chat {
namespace {

constexpr std::string_view kIgnoreRemedy = "if the key is metadata, add it to ignore_message_keys";
constexpr EnumNames<6> kRoles{"system", "developer", "user", "assistant", "tool", "ipython"};

struct Role {
  // `kShareGptOnly` aliases are valid only under ShareGPT's `from` key. For `kToolCall` the content
  // holds tool calls, and for `kToolResult` a missing function name is inferred.
  enum class Conversion : std::uint8_t { kNone, kShareGptOnly, kToolCall, kToolResult };
  std::string_view alias;
  std::string_view name;
  Conversion conversion = Conversion::kNone;
};
using enum Role::Conversion;

constexpr auto kRoleAliases = std::to_array<Role>({
    {"human", "user", kShareGptOnly},
    {"gpt", "assistant", kShareGptOnly},
    {"chatgpt", "assistant", kShareGptOnly},
    {"bot", "assistant", kShareGptOnly},
    {"model", "assistant", kShareGptOnly},
    {"function_call", "assistant", kToolCall},
    {"tool_call", "assistant", kToolCall},
    {"observation", "tool", kToolResult},
    {"observations", "tool", kToolResult},
    {"function", "tool", kToolResult},
    {"function_response", "tool", kToolResult},
    {"tool_response", "tool", kToolResult},
});

// A key of a message, or of a content part, that says whether to train on it.
struct TrainingFlag {
  std::string_view key;
  // The value that means "train".
  bool trained_value;
  // Whether the framework that defines the key also applies it to roles other than the assistant.
  bool applies_to_any_role;
};

constexpr auto kTrainingFlags = std::to_array<TrainingFlag>({
    {"weight", true, false},            // OpenAI
    {"loss", true, false},              // ms-swift, XTuner
    {"loss_scale", true, false},        // ms-swift
    {"output_with_loss", true, false},  // XTuner
    {"step_loss_mask", true, false},    // slime
    {"train", true, true},              // Axolotl
    {"training", true, true},           // Axolotl
    {"trainable", true, true},
    {"loss_mask", true, true},
    {"loss_weight", true, true},  // LLaMA-Factory
    {"masked", false, true},      // torchtune
});

// Roles are normalized, because templates compare them exactly and some print unknown ones
// verbatim.
Role read_role(Json message) {
  const bool is_share_gpt = MessageReader::is_share_gpt(message);
  const Json role_value = message[is_share_gpt ? "from" : "role"];
  std::string name = fold_name(role_value.string());
  if (const auto* known = std::ranges::find(kRoles, name); known != kRoles.end())
    return {.name = *known};
  std::ranges::replace(name, '-', '_');
  const auto* role = std::ranges::find(kRoleAliases, name, &Role::alias);
  if (role == kRoleAliases.end() || (role->conversion == kShareGptOnly && !is_share_gpt))
    role_value.fail(fmt::format("no role {}; use one of {}", quote(role_value.string()),
                                fmt::join(kRoles, ", ")));
  return *role;
}

std::optional<Json> find_first_member(Json json, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto member = json.find(key)) return member;
  }
  return std::nullopt;
}

std::optional<Json> find_content(Json message) {
  return MessageReader::is_share_gpt(message) ? find_first_member(message, {"value", "content"})
                                              : find_first_member(message, {"content", "value"});
}

std::string_view read_part(Json part) {
  if (part.is_string()) return part.string();
  constexpr EnumNames<4> kTextTypes{"text", "input_text", "output_text", "refusal"};
  const auto type = part.get<std::string_view>("type", "text");
  if (!std::ranges::contains(kTextTypes, type))
    part.fail(fmt::format("only text can be encoded, and this part has the type {}", quote(type)));
  const auto text = find_first_member(part, {"text", "content", "value", "refusal"});
  return (text ? *text : part["text"]).string();
}

// Whether the content of a tool result is a JSON value other than text or a list of content parts.
bool is_structured_result(Json content) {
  if (!content.is_array()) return !content.is_string();
  return std::ranges::any_of(content.items(), [](Json item) {
    return !item.is_string() &&
           (!item.is_object() || !find_first_member(item, {"type", "text", "content", "value"}));
  });
}

void read_reasoning(Json json, Message& message) {
  for (const char* key : {"reasoning", "thinking", "reasoning_content"}) {
    const auto reasoning = json.find<std::string_view>(key);
    if (reasoning && (!reasoning->empty() || !message.reasoning)) message.reasoning = reasoning;
  }
}

std::string_view get_function_name(Json call) {
  return call.find("function").value_or(call)["name"].string();
}

// Returns the name of the function that produced the tool result after `earlier`, or an empty name
// if every call already has a result. Results follow their calls in order.
std::string_view find_pending_function(std::span<const Message> earlier) {
  std::size_t result_count = 0;
  // Consecutive results beyond this number are not counted, which keeps the total search time
  // linear in the number of messages. Such results get no name.
  constexpr std::size_t kMaxParallelCalls = 256;
  while (!earlier.empty() && earlier.back().is_tool() && result_count < kMaxParallelCalls) {
    earlier = earlier.first(earlier.size() - 1);
    ++result_count;
  }
  if (earlier.empty() || result_count >= earlier.back().calls.size()) return {};
  return get_function_name(earlier.back().calls[result_count]);
}

// ms-swift writes an answer's text and each of its parallel calls as separate messages. Appends
// the calls of `message` to `previous` and returns true if the two are one turn.
bool merge_calls(Json json, const Message& message, Message& previous) {
  if (!previous.is_assistant() || previous.ids || message.ids || message.reasoning ||
      !message.content.value_or("").empty())
    return false;
  if (previous.is_trained != message.is_trained)
    json.fail("this tool call and the message before it are one turn, but only one is trained on");
  previous.calls.append_range(message.calls);
  return true;
}

}  // namespace

bool MessageReader::is_message(Json json) {
  if (!json.is_object()) return false;
  const auto role = find_first_member(json, {"role", "from"});
  if (!role || !role->is_string() ||
      !find_first_member(json, {"content", "value", "tool_calls", "function_call", "token_ids"}))
    return false;
  const std::string name = fold_name(role->string());
  return std::ranges::contains(kRoles, name) ||
         std::ranges::contains(kRoleAliases, name, &Role::alias);
}

std::optional<Json> MessageReader::find_member(Json json, std::string_view key) const {
  return std::ranges::contains(ignored_keys_, key) ? std::nullopt : json.find(key);
}

// Returns nothing if `json` has no training flag, and false if any flag excludes it from training.
std::optional<bool> MessageReader::read_training_flags(Json json, bool is_assistant) const {
  std::optional<bool> result;
  json.for_each_member([&](std::string_view key, Json value) {
    if (value.is_null() || std::ranges::contains(ignored_keys_, key)) return;
    if (key == "mask")
      value.fail(fmt::format(
          "the key mask has opposite meanings in different libraries; use train or masked, or {}",
          kIgnoreRemedy));
    if ((key.ends_with("train_detail") || key.ends_with("training_detail") ||
         key == "train_details") &&
        !is_blank(value))
      value.fail(fmt::format(
          "a part of a turn cannot be masked; use train for the whole turn, or {}", kIgnoreRemedy));
    // Any other `label` is an annotation, such as NeMo's "quality:4".
    if (key == "label" && is_assistant && parse_boolean(value.dump()) == false) {
      if (value.dump().contains('0'))
        value.fail(
            fmt::format("0 may be a class or a training flag; use train, or {}", kIgnoreRemedy));
      result = false;
    }
    const auto* flag = std::ranges::find(kTrainingFlags, key, &TrainingFlag::key);
    if (flag == kTrainingFlags.end()) return;
    const auto is_set = parse_boolean(value.dump());
    if (!is_set)
      value.fail(fmt::format("a loss mask holds only 0 or 1, and cannot hold {}; fix it, or {}",
                             quote(value.dump()), kIgnoreRemedy));
    const bool requests_training = *is_set == flag->trained_value;
    if (requests_training && !is_assistant && flag->applies_to_any_role)
      value.fail(fmt::format(
          "only the assistant's turns can be trained on; change the value, or {}", kIgnoreRemedy));
    result = result.value_or(true) && requests_training;
  });
  return result;
}

bool MessageReader::is_trained(Json json, const Message& message) const {
  if (!read_training_flags(json, message.is_assistant()).value_or(true)) return false;
  std::optional<bool> are_parts_trained;
  const auto content = find_content(json);
  for (const Json part : content && content->is_array() ? content->items() : std::vector<Json>()) {
    const bool is_part_trained =
        !part.is_object() || read_training_flags(part, message.is_assistant()).value_or(true);
    if (message.is_assistant() && are_parts_trained.value_or(is_part_trained) != is_part_trained)
      part.fail("a part of a turn cannot be masked; give all parts the same train or weight");
    are_parts_trained = is_part_trained;
  }
  return message.is_assistant() && are_parts_trained.value_or(true);
}

void MessageReader::reject_unsupported_keys(Json json, const Message& message) const {
  constexpr EnumNames<7> kMediaKeys{"image",  "images", "image_url", "video",
                                    "videos", "audio",  "audios"};
  json.for_each_member([&](std::string_view key, Json value) {
    if (std::ranges::contains(ignored_keys_, key)) return;
    if (std::ranges::contains(kMediaKeys, key) && !is_blank(value))
      value.fail(fmt::format("only text can be encoded; remove the row, or {}", kIgnoreRemedy));
    // Templates derive gpt-oss's channel from the other keys, and would render this as an answer.
    if (key == "channel" && message.is_assistant() && value.is_string() &&
        (value.string() == "analysis" || (value.string() == "commentary" && message.calls.empty())))
      value.fail(
          fmt::format("templates do not read the channel {}; move the text to the next answer's "
                      "thinking, or {}",
                      quote(value.string()), kIgnoreRemedy));
    // torchtune marks an answer's text as a tool call with `ipython: true` or `eot: false`, and
    // templates read neither key.
    if (message.is_assistant() && message.calls.empty() && (key == "ipython" || key == "eot") &&
        parse_boolean(value.dump()) == (key == "ipython"))
      value.fail(fmt::format("a template cannot mark text as a tool call; use tool_calls, or {}",
                             kIgnoreRemedy));
  });
}

void MessageReader::read_content(Json content, Message& message) {
  if (!content.is_array()) {
    message.content = content.string();
    return;
  }
  std::string& text = message.content.emplace();
  for (const Json part : content.items()) text += message.parts.emplace_back(read_part(part));
}

Json MessageReader::wrap_function(Json function) const {
  if (function.find("function")) return function;
  if (function["name"].string().empty()) function.fail("a function needs a name");
  return owner_.parse_json(fmt::format(R"({{"type":"function","function":{}}})", function.dump()),
                           "a function");
}

// Converts a call that has its arguments under another key, such as LangChain's `args` or
// Anthropic's `input`, to OpenAI's form.
Json MessageReader::normalize_call(Json call) const {
  const std::string_view name = get_function_name(call);
  if (name.empty()) call.fail("a tool call must have a name");
  const Json function = call.find("function").value_or(call);
  if (const auto arguments = find_first_member(function, {"arguments", "parameters"});
      arguments && !(arguments->is_string() && is_blank(*arguments)))
    return call;
  if (const auto arguments = find_first_member(function, {"args", "input", "params"})) {
    JsonWriter out;
    out.object([&] {
      if (const auto id = call.find("id")) id->write(out.key("id"));
      out.member("type", "function");
      out.key("function").object([&] {
        out.member("name", name);
        arguments->write(out.key("arguments"));
      });
    });
    return owner_.parse_json(out.take(), "a tool call");
  }
  constexpr EnumNames<7> kCallKeys{"name",  "function", "type",        "id",
                                   "index", "call_id",  "tool_call_id"};
  for (const Json object : {call, function}) {
    object.for_each_member([&](std::string_view key, Json value) {
      if (!std::ranges::contains(kCallKeys, key) && !std::ranges::contains(ignored_keys_, key) &&
          !is_blank(value))
        value.fail(fmt::format(
            "the tool call has no arguments, but has the key {}; put the arguments in `arguments` "
            "beside `name`, or {}",
            quote(key), kIgnoreRemedy));
    });
  }
  return call;
}

void MessageReader::read_calls(Json json, Message& message) const {
  if (const auto calls = json.find("tool_calls"); calls && !is_blank(*calls)) {
    for (const Json call : get_items(decode_embedded_json(*calls, owner_)))
      message.calls.push_back(decode_embedded_json(call, owner_));
  }
  if (!message.is_assistant() && !json.find("function_call")) return;
  for (const std::string_view key : {"toolCalls", "tool_call", "function_call"}) {
    const auto value = find_member(json, key);
    if (!value || is_blank(*value)) continue;
    std::vector<Json> calls;
    for (const Json call : get_items(decode_embedded_json(*value, owner_))) {
      if (!call.is_object())
        call.fail(fmt::format("expected a tool call; fix it, or {}", kIgnoreRemedy));
      calls.push_back(wrap_function(call));
    }
    if (message.calls.empty()) message.calls = calls;
    // Some logs repeat a call in two forms.
    if (calls.size() > message.calls.size() ||
        !std::ranges::equal(calls, std::span(message.calls).first(calls.size()), {},
                            get_function_name, get_function_name))
      value->fail("the message has other calls in tool_calls; move this call there");
  }
}

// The content is one call or a list of calls. LLaMA-Factory allows reasoning before them, and
// `<tool_call>` tags around them.
void MessageReader::read_calls_from_content(Json content, Message& message) const {
  Json calls = content;
  message.content.emplace();
  if (content.is_string()) {
    constexpr std::string_view kReasoningEnd = "</think>";
    constexpr std::string_view kCallBegin = "<tool_call>";
    std::string_view text = content.string();
    const std::string_view start =
        text.substr(std::min(text.find_first_not_of(" \n"), text.size()));
    if (start.starts_with("<think>") && text.contains(kReasoningEnd)) {
      message.content = text.substr(0, text.find(kReasoningEnd) + kReasoningEnd.size());
      text.remove_prefix(message.content->size());
    }
    text.remove_prefix(std::min(text.find_first_not_of(" \n"), text.size()));
    text = text.substr(0, text.find_last_not_of(" \n") + 1);
    if (constexpr std::string_view kCallEnd = "</tool_call>";
        text.starts_with(kCallBegin) && text.ends_with(kCallEnd))
      text = text.substr(kCallBegin.size(), text.size() - kCallBegin.size() - kCallEnd.size());
    try {
      calls = owner_.parse_json(text, "a tool call");
    } catch (const DataError&) {
      content.fail("a tool call must be JSON with name and arguments, found " + quote(text));
    }
  }
  for (const Json call : get_items(calls)) message.calls.push_back(wrap_function(call));
  if (message.calls.empty()) content.fail("the list of tool calls is empty");
}

void MessageReader::read_message(Json json, bool is_trainable, std::vector<Message>& out) const {
  const Role role = read_role(json);
  Message message{.role = role.name, .source = json};
  read_calls(json, message);
  if (const auto content = find_content(json)) {
    if (role.conversion == kToolCall && message.calls.empty()) {
      read_calls_from_content(*content, message);
    } else if (message.is_tool() && is_structured_result(*content)) {
      message.content = dump_with_spaces(*content);
      if (content->is_object() || content->is_array()) message.structured_content = content;
    } else {
      read_content(*content, message);
    }
  }
  if (const auto refusal = find_member(json, "refusal"); refusal && refusal->is_string() &&
                                                         !is_blank(*refusal) &&
                                                         message.content != refusal->string()) {
    if (!message.content.value_or("").empty())
      refusal->fail(fmt::format("the message has content too; keep one, or {}", kIgnoreRemedy));
    message.content = refusal->string();
    message.parts.clear();
  }
  read_reasoning(json, message);
  for (Json& call : message.calls) call = normalize_call(call);
  reject_unsupported_keys(json, message);
  for (const std::string_view key : kExtensionKeys) {
    if (const auto value = find_member(json, key); value && !is_blank(*value))
      message.extension_keys.push_back(key);
  }
  message.is_trained = is_trainable && is_trained(json, message);
  if (const auto ids = json.find("token_ids"); ids && message.is_assistant()) {
    ids->read(message.ids);
    if (message.content.value_or("").empty() && message.calls.empty()) {
      message.content = "x";  // A placeholder, which the ids replace.
      message.parts.clear();
    }
  }
  if (!message.content && message.calls.empty())
    json.fail("the message's content is null or missing, and it has no tool call");

  if (role.conversion == kToolResult && !json.find("name"))
    message.function_name = find_pending_function(out);
  if (role.conversion == kToolCall && !out.empty() && merge_calls(json, message, out.back()))
    return;
  out.push_back(std::move(message));
}

// Returns false if `json` is not an exchange.
bool MessageReader::read_exchange(Json json, bool is_trainable, std::vector<Message>& out) const {
  const auto add_message = [&](std::string_view role, Json text) -> Message& {
    return out.emplace_back(Message{.role = role, .content = std::string(text.string())});
  };
  if (json.is_array()) {
    const auto [question, answer] = json.pair();
    add_message("user", question);
    add_message("assistant", answer).is_trained = is_trainable;
    return true;
  }
  if (find_first_member(json, {"role", "from"})) return false;
  const auto question = find_first_member(json, {"input", "human", "user"});
  const auto answer = find_first_member(json, {"output", "assistant", "gpt", "bot"});
  if (!question || !answer) return false;
  if (const auto system = find_member(json, "system"); system && !is_blank(*system))
    add_message("system", *system);
  reject_unsupported_keys(json, add_message("user", *question));
  add_message("assistant", *answer).is_trained =
      is_trainable && read_training_flags(json, /*is_assistant=*/true).value_or(true);
  return true;
}

void MessageReader::read_messages(Json list, bool is_trainable, std::vector<Message>& out) const {
  for (const Json item : get_items(list)) {
    if (!read_exchange(item, is_trainable, out)) read_message(item, is_trainable, out);
  }
}

}  // namespace tokenmill::chat
