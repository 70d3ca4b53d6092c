#include "chat/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "chat/json_values.h"
#include "text/unicode/whitespace.h"
#include "tokenmill/base/error.h"

namespace tokenmill::chat {
namespace {

using SegmentKind = Request::Segment::Kind;

// Writes the variables with markers. Removing the markers gives the unmarked variables.
class RequestWriter {
 public:
  RequestWriter(const Conversation& conversation, const Request::Form& form,
                const Capabilities& capabilities, const ControlTokens& controls,
                bool escapes_controls, Request& request)
      : conversation_(conversation),
        form_(form),
        capabilities_(capabilities),
        controls_(controls),
        escapes_controls_(escapes_controls),
        request_(request) {}

  std::string write() {
    out_.object([&] {
      out_.key("messages").array([&] {
        for (message_index_ = 0; message_index_ < form_.message_count; ++message_index_)
          out_.object([&] { write_message(conversation_.messages[message_index_]); });
      });
      if (!conversation_.tools.empty()) {
        out_.key("tools").array([&] {
          for (const Json tool : conversation_.tools) write_value(tool, out_);
        });
      }
      for (const auto& [name, value] : conversation_.variables) {
        if (name == "documents" && !capabilities_.reads_documents)
          throw DataError(
              "the template omits documents; use a template that renders them, put them in a "
              "message, "
              "or if the column is metadata, add it to ignore_columns");
        write_value(value, out_.key(escape_text(name)));
      }
      out_.member("add_generation_prompt", form_.add_generation_prompt);
    });
    return out_.take();
  }

 private:
  void append_text(std::string_view text, std::string& out) {
    for (std::size_t offset = 0;
         (offset = text.find(kMarkerPrefix, offset)) != std::string_view::npos; ++offset) {
      if (const std::string_view marker = text.substr(offset, kEscapeMarker.size());
          marker >= kEscapeMarker && marker <= kGenerationEndMarker)
        throw DataError("the text has a noncharacter from U+FDD0 to U+FDD5; remove it");
    }
    if (escapes_controls_) {
      request_.escaped_control_token_count += controls_.escape(text, out);
    } else {
      out.append(text);
    }
  }

  std::string escape_text(std::string_view text) {
    std::string result;
    append_text(text, result);
    return result;
  }

  // The markers enclose `text` without its leading and trailing whitespace, which a template may
  // trim.
  void append_marked(std::string_view text, SegmentKind kind, bool marks_blank_text,
                     std::string& out) {
    const std::size_t begin = skip_whitespace(text, 0);
    const std::size_t end = skip_whitespace_backward(text, text.size(), begin);
    if (begin == end && !marks_blank_text) return append_text(text, out);
    out.append(text.substr(0, begin))
        .append(kSegmentIndexMarker)
        .append(fmt::format_int(request_.segments.size()).c_str())
        .append(kSegmentBeginMarker);
    request_.segments.push_back({message_index_, kind});
    append_text(text.substr(begin, end - begin), out);
    out.append(kSegmentEndMarker).append(text.substr(end));
  }

  std::string mark_content(const Message& message, std::string_view text, bool marks_blank_text) {
    if (message.is_system() && !form_.marks_system) return escape_text(text);
    std::string out;
    // A template may split an answer at reasoning tags, and keep only the text after the last tag.
    for (IndexRange tag;
         message.is_assistant() && !(tag = controls_.find_reasoning_tag(text)).empty();
         text.remove_prefix(tag.end)) {
      append_marked(text.substr(0, tag.begin), SegmentKind::kReasoning, /*marks_blank_text=*/false,
                    out);
      out.append(tag.slice(text));
    }
    append_marked(text, SegmentKind::kContent, marks_blank_text, out);
    return out;
  }

  void write_content(const Message& message, std::string_view text) {
    const bool is_blank_text = skip_whitespace(text, 0) == text.size();
    const bool marks_blank_text = is_blank_text && !message.is_system() && !message.is_assistant();
    const bool keeps_parts = !message.parts.empty() && !is_blank_text && !form_.joins_parts &&
                             capabilities_.accepts_parts(message);
    if (!keeps_parts && !capabilities_.requires_parts)
      return out_.member("content", mark_content(message, text, marks_blank_text));
    out_.key("content").array([&] {
      for (const std::string_view part : keeps_parts ? message.parts : std::vector{text}) {
        out_.object([&] {
          out_.member("type", "text");
          out_.member("text", mark_content(message, part, marks_blank_text));
        });
      }
    });
  }

  void reject_unread_keys(const Message& message) const {
    for (const std::string_view key : message.extension_keys) {
      // A row may repeat its tools in a message, for the templates that look for them there.
      if ((key == "tools" || key == "functions") && !conversation_.tools.empty()) continue;
      if (std::ranges::contains(capabilities_.unread_message_keys, key))
        throw DataError(
            fmt::format("the template omits the key {} of message {}; use tool_calls and the "
                        "column tools, "
                        "or if the key is metadata, add it to ignore_message_keys",
                        quote(key), message_index_));
    }
  }

  void write_message(const Message& message) {
    constexpr EnumNames<12> kHandledKeys{
        "role",      "from",       "content",   "value",  "reasoning_content", "thinking",
        "reasoning", "tool_calls", "token_ids", "weight", "function_call",     "refusal"};
    reject_unread_keys(message);
    out_.member("role", capabilities_.get_role(message));
    const bool has_only_calls = !message.calls.empty() && message.content.value_or("").empty();
    if (has_only_calls && form_.empty_content_style != Request::EmptyContentStyle::kAsGiven) {
      out_.key("content").raw(
          form_.empty_content_style == Request::EmptyContentStyle::kEmpty ? "\"\"" : "null");
    } else if (message.structured_content && capabilities_.accepts_structured_results) {
      marks_next_key_ = true;
      write_value(*message.structured_content, out_.key("content"));
      marks_next_key_ = false;
    } else if (message.content) {
      write_content(message, *message.content);
    }
    if (!message.function_name.empty()) out_.member("name", escape_text(message.function_name));
    if (message.reasoning) {
      std::string text;
      append_marked(*message.reasoning, SegmentKind::kReasoning, /*marks_blank_text=*/false, text);
      out_.member("reasoning_content", text);
      out_.member("thinking", text);
      if (message.source.value().find("reasoning")) out_.member("reasoning", text);
    }
    if (!message.calls.empty()) {
      out_.key("tool_calls").array([&] {
        for (const Json call : message.calls) write_call(call, !call.find("function"));
      });
    }
    if (!message.source) return;
    message.source->for_each_member([&](std::string_view key, Json value) {
      if (!value.is_null() && !std::ranges::contains(kHandledKeys, key))
        write_value(value, out_.key(key));
    });
  }

  // `has_name` is true if `call` itself holds the name and the arguments, and false if its member
  // `function` does.
  void write_call(Json call, bool has_name) {
    out_.object([&] {
      call.for_each_member([&](std::string_view key, Json value) {
        if (value.is_null()) return;
        out_.key(key);
        if (has_name && key == "name") {
          std::string name;
          append_marked(value.string(), SegmentKind::kCall, /*marks_blank_text=*/true, name);
          return out_.value(name);
        }
        if (!has_name && key == "function") return write_call(value, /*has_name=*/true);
        if (has_name && key == "arguments") return write_arguments(value);
        write_value(value, out_);
      });
      // Llama's own format has `parameters`, and Parquet cannot store an empty object.
      if (has_name && !call.find("arguments")) {
        out_.key("arguments");
        const JsonDocument empty("{}", "arguments");
        write_arguments(call.find("parameters").value_or(empty.get_root()));
      }
    });
  }

  void write_arguments(Json arguments) {
    using enum Capabilities::ArgumentsForm;
    if (capabilities_.arguments_form == kString && !arguments.is_string())
      return out_.value(escape_text(dump_with_spaces(arguments)));
    if (!arguments.is_string()) return write_value(arguments, out_);
    const std::string_view text = is_blank(arguments) ? "{}" : arguments.string();
    const JsonDocument parsed(
        text, fmt::format("the arguments of a tool call in message {}", message_index_));
    if (!parsed.get_root().is_object()) parsed.get_root().fail("expected a JSON object");
    if (capabilities_.arguments_form != kObject) return out_.value(escape_text(text));
    write_value(parsed.get_root(), out_);
  }

  void write_value(Json value, JsonWriter& out) {
    if (value.is_string()) return out.value(escape_text(value.string()));
    if (value.is_array())
      return out.array([&] { value.for_each_item([&](Json item) { write_value(item, out); }); });
    if (!value.is_object()) return value.write(out);
    out.object([&] {
      value.for_each_member([&](std::string_view key, Json member) {
        std::string name;
        if (std::exchange(marks_next_key_, false)) {
          append_marked(key, SegmentKind::kContent, /*marks_blank_text=*/true, name);
        } else {
          append_text(key, name);
        }
        write_value(member, out.key(name));
      });
    });
  }

  const Conversation& conversation_;
  const Request::Form& form_;
  const Capabilities& capabilities_;
  const ControlTokens& controls_;
  bool escapes_controls_;
  Request& request_;
  JsonWriter out_;
  std::size_t message_index_ = 0;
  // A structured tool result is located in the rendered text by the markers around its first key.
  bool marks_next_key_ = false;
};

}  // namespace

Request::Request(const Conversation& conversation, const Form& form,
                 const Capabilities& capabilities, const ControlTokens& controls,
                 bool escapes_controls) {
  marked_json =
      RequestWriter(conversation, form, capabilities, controls, escapes_controls, *this).write();
  unmarked_json = MarkedText(marked_json).text;
  marked_json.insert(1, R"("__marks":true,)");
}

}  // namespace tokenmill::chat
