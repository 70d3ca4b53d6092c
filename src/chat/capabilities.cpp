#include "chat/capabilities.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tokenmill/json/json_writer.h"

namespace tokenmill::chat {
namespace {

using ProbeOutput = std::optional<std::string>;

// Words that no template contains.
constexpr std::string_view kFirstWord = "qzxfirst";
constexpr std::string_view kSecondWord = "qzxsecond";
constexpr std::string_view kUnknownRole = "qzxrole";
constexpr std::string_view kTwoParts =
    R"([{"type":"text","text":"qzxfirst"},{"type":"text","text":"qzxsecond"}])";
constexpr std::string_view kArguments = R"({"qzxfirst": "qzxsecond"})";
constexpr std::string_view kResultMembers = R"(,"name":"f","tool_call_id":"123456789")";

bool has_both_words(const ProbeOutput& text) {
  return text && text->contains(kFirstWord) && text->contains(kSecondWord);
}

// A template that does not support content parts may print their list, as Python or as JSON.
bool has_rendered_parts(const ProbeOutput& text) {
  return has_both_words(text) && !text->contains("'text'") && !text->contains("\"text\"");
}

std::string format_message(std::string_view role, std::string_view content,
                           std::string_view other_members = "") {
  return fmt::format(R"({{"role":"{}","content":{}{}}})", role, content, other_members);
}

std::string format_call(std::string_view content, std::string_view arguments) {
  return format_message(
      "assistant", content,
      fmt::format(
          R"(,"tool_calls":[{{"type":"function","id":"123456789","function":{{"name":"f","arguments":{}}}}}])",
          arguments));
}

class Prober {
 public:
  explicit Prober(const RenderProbe& render) : render_(render) {}

  Capabilities probe() && {
    probe_string_content();
    probe_arguments();
    probe_parts();
    probe_roles();
    probe_optional_inputs();
    return std::move(result_);
  }

 private:
  [[nodiscard]] ProbeOutput render_messages(std::initializer_list<std::string_view> messages,
                                            std::string_view documents = "") const {
    return render_(fmt::format("[{}]", fmt::join(messages.begin(), messages.end(), ",")),
                   documents);
  }

  [[nodiscard]] std::string format_content(std::string_view text) const {
    return result_.requires_parts ? fmt::format(R"([{{"type":"text","text":"{}"}}])", text)
                                  : to_json(text);
  }

  void probe_string_content() {
    const auto keeps_content = [&] {
      return has_both_words(
          render_messages({format_message("user", format_content(kFirstWord)),
                           format_message("assistant", format_content(kSecondWord))}));
    };
    if (!keeps_content()) {
      result_.requires_parts = true;
      result_.requires_parts =
          keeps_content() &&
          has_rendered_parts(render_messages({format_message("user", kTwoParts)}));
    }
    user_message_ = format_message("user", format_content("u"));
    answer_message_ = format_message("assistant", format_content("a"));
  }

  void probe_arguments() {
    // Templates disagree on the content of a turn that only calls tools.
    for (const std::string_view content : {"\"\"", "null"}) {
      const std::string object_call = format_call(content, kArguments);
      const std::string string_call = format_call(content, to_json(kArguments));
      const ProbeOutput from_object = render_messages({user_message_, object_call});
      const ProbeOutput from_string = render_messages({user_message_, string_call});
      const bool is_python_literal =
          from_object && from_object->contains("{'qzxfirst': 'qzxsecond'}");
      call_message_ = object_call;
      if (has_both_words(from_object) && !is_python_literal) {
        // A template that takes both forms writes a string verbatim, which keeps its spacing.
        if (from_string != from_object)
          result_.arguments_form = Capabilities::ArgumentsForm::kObject;
        return;
      }
      if (from_string && from_string->contains(kArguments)) {
        result_.arguments_form = Capabilities::ArgumentsForm::kString;
        call_message_ = string_call;
        return;
      }
    }
  }

  void probe_parts() {
    // The arguments must not supply the words that the parts are checked for.
    const bool takes_string = result_.arguments_form == Capabilities::ArgumentsForm::kString;
    const std::string_view arguments = takes_string ? R"("{\"k\":\"v\"}")" : R"({"k":"v"})";
    call_message_ =
        format_call(call_message_.contains(R"("content":null)") ? "null" : "\"\"", arguments);
    const std::string user = format_message("user", kTwoParts);
    const std::string answer = format_message("assistant", kTwoParts);
    auto& support = result_.parts_support;
    support.system = has_rendered_parts(
        render_messages({format_message("system", kTwoParts), user_message_, answer_message_}));
    support.user = has_rendered_parts(render_messages({user, answer_message_})) &&
                   has_rendered_parts(
                       render_messages({user_message_, answer_message_, user, answer_message_}));
    support.answer = has_rendered_parts(render_messages({user_message_, answer})) &&
                     has_rendered_parts(
                         render_messages({user_message_, answer, user_message_, answer_message_}));
    support.answer_with_calls =
        has_rendered_parts(render_messages({user_message_, format_call(kTwoParts, arguments)}));
    support.tool = has_rendered_parts(render_messages(
        {user_message_, call_message_, format_message("tool", kTwoParts, kResultMembers)}));
  }

  // Returns true if the template renders a message with `role`, and renders it differently from a
  // message with an unknown role.
  [[nodiscard]] bool has_role(std::string_view role, bool is_tool_result) const {
    const auto render_as = [&](std::string_view name) {
      const std::string content = format_content(kFirstWord);
      return is_tool_result
                 ? render_messages({user_message_, call_message_,
                                    format_message(name, content, kResultMembers)})
                 : render_messages({format_message(name, content), user_message_, answer_message_});
    };
    const ProbeOutput text = render_as(role);
    if (!text || !text->contains(kFirstWord)) return false;
    std::string unknown_role_text = render_as(kUnknownRole).value_or("");
    for (std::size_t index = 0;
         (index = unknown_role_text.find(kUnknownRole)) != std::string::npos;)
      unknown_role_text.replace(index, kUnknownRole.size(), role);
    // Some templates capitalize the role's name, so `| ' '` converts ASCII letters to lower case.
    return !std::ranges::equal(*text, unknown_role_text, [](char a, char b) {
      return (a | ' ') == (b | ' ');
    }) && !unknown_role_text.contains(kUnknownRole.substr(1));
  }

  void probe_roles() {
    result_.has_developer_role = has_role("developer", /*is_tool_result=*/false);
    result_.has_ipython_role =
        has_role("ipython", /*is_tool_result=*/true) || !has_role("tool", /*is_tool_result=*/true);
  }

  void probe_optional_inputs() {
    const ProbeOutput from_object = render_messages(
        {user_message_, call_message_, format_message("tool", kArguments, kResultMembers)});
    result_.accepts_structured_results =
        has_both_words(from_object) && !from_object.value_or("").contains("'qzxfirst'");
    const ProbeOutput baseline = render_messages({user_message_, answer_message_});
    result_.reads_documents =
        render_messages({user_message_, answer_message_},
                        R"([{"title":"t","text":"qzxfirst","content":"qzxfirst"}])") != baseline;
    const auto render_with = [&](std::string_view members) {
      return render_messages({format_message("system", format_content("s"), members),
                              format_message("user", format_content("u"), members),
                              format_message("assistant", format_content("a"), members)});
    };
    const ProbeOutput without_keys = render_with("");
    for (const std::string_view key : kExtensionKeys) {
      if (render_with(fmt::format(R"(,"{}":"{}")", key, kFirstWord)) == without_keys)
        result_.unread_message_keys.push_back(key);
    }
  }

  const RenderProbe& render_;
  Capabilities result_;
  // Messages in the forms that the template accepts.
  std::string user_message_;
  std::string answer_message_;
  std::string call_message_;
};

}  // namespace

std::string_view Capabilities::get_role(const Message& message) const {
  if (message.role == "developer" && !has_developer_role) return "system";
  if (message.role == "ipython" && !has_ipython_role) return "tool";
  return message.role;
}

bool Capabilities::accepts_parts(const Message& message) const {
  if (message.is_system()) return parts_support.system;
  if (message.is_tool()) return parts_support.tool;
  if (!message.is_assistant()) return parts_support.user;
  return message.calls.empty() ? parts_support.answer : parts_support.answer_with_calls;
}

Capabilities probe_capabilities(const RenderProbe& render) { return Prober(render).probe(); }

}  // namespace tokenmill::chat
