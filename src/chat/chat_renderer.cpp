#include "chat/chat_renderer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "chat/message_reader.h"
#include "tokenmill/base/error.h"

namespace tokenmill::chat {
namespace {

using EmptyContentStyle = Request::EmptyContentStyle;

std::string_view get_rendered_text(Json rendered) {
  if (!rendered.is_string())
    throw DataError(fmt::format("the template failed: {}", quote(rendered["error"].string())));
  return rendered.string();
}

// Returns true if every non-default option of `form` affects the request for `task`.
bool is_form_relevant(const ChatRenderer::RenderTask& task, const Request::Form& form) {
  const auto has_message = [&](const auto& predicate) {
    return std::ranges::any_of(std::span(task.conversation->messages).first(task.message_count),
                               predicate);
  };
  const auto has_only_calls = [](const Message& message) {
    return !message.calls.empty() && message.content.value_or("").empty();
  };
  const auto has_parts = [](const Message& message) { return !message.parts.empty(); };
  return (form.marks_system || has_message(&Message::is_system)) &&
         (form.empty_content_style == EmptyContentStyle::kAsGiven || has_message(has_only_calls)) &&
         (!form.joins_parts || has_message(has_parts));
}

// Returns a JSON object of the inputs that may change the syntax of a turn: whether there are
// tools, and each variable except `documents` that has a short scalar value and whose name occurs
// in `template_text`. Longer values are text to print, and would make every row probe the template
// again.
std::string select_probe_variables(const Conversation& conversation,
                                   std::string_view template_text) {
  constexpr std::size_t kMaxProbeVariableSize = 24;
  JsonWriter out;
  out.object([&] {
    if (!conversation.tools.empty()) out.key("tools").array([&] { out.raw(kProbeTool); });
    for (const auto& [name, value] : conversation.variables) {
      if (!value.is_array() && !value.is_object() && name != "documents" &&
          value.dump().size() <= kMaxProbeVariableSize && template_text.contains(name))
        value.write(out.key(name));
    }
  });
  return out.take();
}

}  // namespace

ChatRenderer::ChatRenderer(const Definition& definition, TemplateSource template_source,
                           const ChatOptions& options, RenderChats render)
    : source(std::move(template_source)),
      render_(std::move(render)),
      escapes_controls_(!options.parse_special_tokens),
      add_generation_prompt_(options.add_generation_prompt),
      controls_(definition, source.text),
      added_tokens_(select_visible_tokens(definition, [](const AddedToken&) { return true; })) {
  if (!render_)
    throw UsageError(
        "a chat template needs a Jinja renderer from the host program; set "
        "RunOptions::host.render_chats");
  // Renders an empty list of requests, so that a template that does not compile fails here.
  static_cast<void>(this->render_requests({}));
}

JsonDocument ChatRenderer::render_requests(std::span<const std::string_view> requests) const {
  return {render_(source.json, fmt::format("[{}]", fmt::join(requests, ","))), "the renders"};
}

std::optional<std::string> ChatRenderer::render_probe(std::string_view variables,
                                                      std::string_view request) const {
  const std::string merged =
      variables == "{}"
          ? std::string(request)
          : fmt::format("{},{}", variables.substr(0, variables.size() - 1), request.substr(1));
  const JsonDocument outputs = render_requests({{merged}});
  const Json text = outputs.get_root().items().at(0);
  return text.is_string() ? std::optional(std::string(text.string())) : std::nullopt;
}

std::optional<std::string> ChatRenderer::probe_turn(const Profile& profile,
                                                    std::string_view messages,
                                                    std::size_t message_index,
                                                    bool add_generation_prompt) const {
  Conversation synthetic;
  MessageReader(synthetic, {})
      .read_messages(synthetic.parse_json(messages, "a probe"), /*is_trainable=*/true,
                     synthetic.messages);
  for (const EmptyContentStyle style : {EmptyContentStyle::kAsGiven, EmptyContentStyle::kNull}) {
    const Request request(synthetic, {synthetic.messages.size(), add_generation_prompt, style},
                          profile.capabilities, controls_, /*escapes_controls=*/false);
    const auto text = render_probe(profile.variables, request.marked_json);
    if (!text) continue;
    const MarkedText marked(*text);
    for (auto segment = marked.segments.begin(); segment != marked.segments.end(); ++segment) {
      if (segment->index >= request.segments.size() ||
          request.segments[segment->index].message_index != message_index)
        continue;
      return std::string(IndexRange{segment->span.end, segment + 1 == marked.segments.end()
                                                           ? marked.text.size()
                                                           : segment[1].span.begin}
                             .slice(marked.text));
    }
  }
  return std::nullopt;
}

ChatRenderer::Profile::Profile(const ChatRenderer& owner, std::string probe_variables)
    : variables(std::move(probe_variables)),
      capabilities(probe_capabilities([&](std::string_view messages, std::string_view documents) {
        return owner.render_probe(
            variables,
            fmt::format(R"({{"messages":{},"add_generation_prompt":false{}{}}})", messages,
                        documents.empty() ? "" : R"(,"documents":)", documents));
      })),
      syntax(owner.added_tokens_,
             std::bind_front(&ChatRenderer::probe_turn, &owner, std::cref(*this))) {}

const ChatRenderer::Profile& ChatRenderer::get_profile(const Conversation& conversation,
                                                       ProfileOverflow& overflow) const {
  const std::string variables = select_probe_variables(conversation, source.text);
  for (const Lazy<Profile>& slot : profiles_) {
    const Profile& profile = slot.get(*this, variables);
    if (profile.variables == variables) return profile;
  }
  return overflow.try_emplace(variables, *this, variables).first->second;
}

// A task keeps the error of its first attempt.
void ChatRenderer::try_render(std::span<RenderTask* const> tasks, Request::Form form,
                              ProfileOverflow& overflow) const {
  const auto run_and_record_error = [](RenderTask& task, const auto& work) {
    try {
      work();
    } catch (const DataError& error) {
      if (!task.error.empty()) return;
      task.error = error.what();
      task.has_rewrite_error = dynamic_cast<const RewriteError*>(&error) != nullptr;
    }
  };
  struct Attempt {
    RenderTask* task;
    const Profile* profile;
    Request request;
  };
  std::vector<Attempt> attempts;
  for (RenderTask* task : tasks) {
    form.message_count = task->message_count;
    const Profile& profile = get_profile(*task->conversation, overflow);
    run_and_record_error(*task, [&] {
      attempts.emplace_back(
          task, &profile,
          Request(*task->conversation, form, profile.capabilities, controls_, escapes_controls_));
    });
  }
  std::vector<std::string_view> requests;
  for (const Attempt& pending_attempt : attempts)
    requests.insert(requests.end(),
                    {pending_attempt.request.unmarked_json, pending_attempt.request.marked_json});
  if (requests.empty()) return;
  const JsonDocument outputs = render_requests(requests);
  const std::vector<Json> texts = outputs.get_root().items();
  for (std::size_t index = 0; index < attempts.size(); ++index) {
    const auto& [task, profile, request] = attempts[index];
    run_and_record_error(*task, [&] {
      const std::string_view unmarked_text = get_rendered_text(texts.at(2 * index));
      task->rendered_chat =
          find_turns(*task->conversation, request, unmarked_text,
                     MarkedText(get_rendered_text(texts.at((2 * index) + 1))), profile->syntax);
      task->escaped_control_token_count = request.escaped_control_token_count;
    });
  }
}

void ChatRenderer::render_tasks(std::span<RenderTask> tasks) const {
  // Each task is attempted with these forms, in order, until one renders.
  constexpr std::array kForms{Request::Form{},
                              Request::Form{.empty_content_style = EmptyContentStyle::kEmpty},
                              Request::Form{.empty_content_style = EmptyContentStyle::kNull},
                              Request::Form{.marks_system = false}};
  ProfileOverflow overflow;
  for (const bool joins_parts : {false, true}) {
    for (Request::Form form : kForms) {
      form.add_generation_prompt = add_generation_prompt_;
      form.joins_parts = joins_parts;
      std::vector<RenderTask*> pending;
      for (RenderTask& task : tasks) {
        // Retrying without system markers must not hide that the template omits the system message.
        const bool may_retry = form.marks_system || task.has_rewrite_error;
        if (!task.rendered_chat && may_retry && is_form_relevant(task, form))
          pending.push_back(&task);
      }
      try_render(pending, form, overflow);
    }
  }
}

}  // namespace tokenmill::chat
