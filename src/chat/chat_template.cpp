#include "tokenmill/chat/chat_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "chat/chat_renderer.h"
#include "chat/loss_mask.h"
#include "chat/normalizer.h"
#include "chat/options.h"
#include "chat/split_key.h"
#include "json/options.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

using chat::Conversation;
using RenderTask = chat::ChatRenderer::RenderTask;

struct ChatTemplate::Impl {
  Impl(const std::string& path, ChatOptions chat_options, RenderChats render)
      : options(std::move(chat_options)),
        normalizer(options.columns, options.add_generation_prompt),
        tokenizer(chat::load_tokenizer(path)),
        renderer(tokenizer.get_definition(), {path, options}, options, std::move(render)),
        sample_encoder(tokenizer) {
    for (const std::string& name : options.columns.prompt) {
      if (name == options.columns.messages || std::ranges::count(options.columns.prompt, name) > 1)
        throw OptionError("prompt", fmt::format("the column {} is named twice", quote(name)));
    }
    if (options.max_length == 0U)
      throw OptionError("max_length", "max_length must be at least 1, got 0");
    if (options.truncation == ChatOptions::Truncation::kMiddle && !options.add_generation_prompt)
      throw OptionError("truncation",
                        "truncation middle would join parts of two turns; use it only with "
                        "`add_generation_prompt`");
    if (options.truncation != ChatOptions::Truncation::kError && !options.max_length)
      throw OptionError("truncation", "truncation requires a length limit; set `max_length`");
  }

  // Clears `is_trained` on the messages that `train_on` excludes. Returns a render task for each
  // sample, with the longest last.
  [[nodiscard]] std::vector<RenderTask> create_tasks(Conversation& conversation) const {
    std::vector<RenderTask> tasks;
    std::size_t trained_count = 0;
    for (std::size_t index = conversation.messages.size(); index-- > 0;) {
      chat::Message& message = conversation.messages[index];
      message.is_trained &= options.train_on == ChatOptions::TrainOn::kAll || trained_count == 0;
      if (!message.is_trained) continue;
      if (message.calls.empty() &&
          message.content.value().find_first_not_of(" \t\r\n") == std::string::npos &&
          !message.reasoning)
        throw DataError(fmt::format(
            "message {} (assistant) is empty; remove it, or set its weight to 0", index));
      ++trained_count;
      if (options.reasoning == ChatOptions::Reasoning::kPerTurn)
        tasks.push_back({&conversation, index + 1});
    }
    std::ranges::reverse(tasks);
    const bool has_sample =
        trained_count > 0 || (options.add_generation_prompt && !conversation.messages.empty());
    if (tasks.empty() && has_sample) tasks.push_back({&conversation, conversation.messages.size()});
    return tasks;
  }

  // Each turn whose reasoning was omitted is rendered again as the last turn, because templates
  // keep the reasoning of the last turn.
  void restore_reasoning(std::span<RenderTask> tasks) const {
    std::vector<RenderTask> turn_tasks;
    std::vector<RenderTask*> parent_tasks;
    for (RenderTask& task : tasks) {
      for (const std::size_t message_index : task.rendered_chat
                                                 ? task.rendered_chat->omitted_reasoning_indices
                                                 : std::vector<std::size_t>()) {
        turn_tasks.push_back({task.conversation, message_index + 1});
        parent_tasks.push_back(&task);
      }
    }
    renderer.render_tasks(turn_tasks);
    for (std::size_t index = 0; index < turn_tasks.size(); ++index) {
      const auto& single_turn = turn_tasks[index].rendered_chat;
      if (auto& full_chat = parent_tasks[index]->rendered_chat;
          full_chat && single_turn && !single_turn->turns.empty() &&
          single_turn->turns.back().message_index + 1 == turn_tasks[index].message_count)
        full_chat->replace_turn(*single_turn);
    }
  }

  void add_sample(const RenderTask& task, ChatResult& result) const {
    if (!task.rendered_chat) throw DataError(task.error);
    const std::size_t first_trained_index =
        options.reasoning == ChatOptions::Reasoning::kPerTurn ? task.message_count - 1 : 0;
    ChatSample sample =
        sample_encoder.encode(*task.conversation, *task.rendered_chat, first_trained_index);
    result.escaped_control_token_count = task.escaped_control_token_count;
    result.dropped_reasoning_count +=
        std::ranges::count_if(task.rendered_chat->omitted_reasoning_indices,
                              [&](std::size_t index) { return index >= first_trained_index; });
    if (const std::size_t max_length = options.max_length.value_or(SIZE_MAX);
        sample.ids.size() > max_length) {
      if (options.truncation == ChatOptions::Truncation::kError)
        throw DataError(fmt::format(
            "the conversation has {} tokens, but max_length is {}; raise `max_length`, or set "
            "`truncation`",
            sample.ids.size(), max_length));
      if (options.truncation == ChatOptions::Truncation::kDrop) {
        result.drop_reason = "overlong";
        result.truncated_token_count += sample.ids.size();
        return;
      }
      result.truncated_token_count += chat::truncate_sample(sample, max_length, options.truncation);
    }
    if (options.add_generation_prompt || std::ranges::count(sample.loss_mask, 1) > 0)
      result.samples.push_back(std::move(sample));
  }

  ChatOptions options;
  chat::Normalizer normalizer;
  Tokenizer tokenizer;
  chat::ChatRenderer renderer;
  chat::SampleEncoder sample_encoder;
};

Buffer<std::int64_t> ChatSample::make_labels() const {
  constexpr std::int64_t kIgnoreIndex = -100;
  Buffer<std::int64_t> labels;
  for (std::size_t index = 0; index < ids.size(); ++index)
    labels.push_back(loss_mask[index] != 0 ? std::int64_t{ids[index]} : kIgnoreIndex);
  return labels;
}

ChatOptions ChatOptions::from_json(Json json) {
  ChatOptions options;
  read_keywords(json, [&](OptionReader& read) {
    read.read_declared(options.columns);
    read.read_declared(options);
  });
  return options;
}

ChatTemplate::ChatTemplate(const std::string& path, ChatOptions options, RenderChats render)
    : impl_(std::make_shared<Impl>(path, std::move(options), std::move(render))) {}

std::vector<ChatResult> ChatTemplate::encode(std::span<const ChatInput> inputs) const {
  const Impl& impl = *impl_;
  std::vector<ChatResult> results(inputs.size());
  const auto run_and_record_error = [&](std::size_t row, const auto& work) {
    try {
      if (results[row].error.empty()) work();
    } catch (const DataError& error) {
      results[row] = {.error = error.what()};
    }
  };
  std::vector<std::optional<Conversation>> conversations(inputs.size());
  std::vector<RenderTask> tasks;
  std::vector<std::size_t> task_rows;
  for (std::size_t row = 0; row < inputs.size(); ++row) {
    run_and_record_error(row, [&] {
      Conversation& conversation =
          conversations[row].emplace(impl.normalizer.normalize_row(inputs[row]));
      results[row].overrides_system_column = conversation.overrides_system_column;
      std::ranges::move(impl.create_tasks(conversation), std::back_inserter(tasks));
    });
    task_rows.resize(tasks.size(), row);
  }
  impl.renderer.render_tasks(tasks);
  if (impl.options.reasoning == ChatOptions::Reasoning::kAll) impl.restore_reasoning(tasks);
  for (std::size_t index = 0; index < tasks.size(); ++index)
    run_and_record_error(task_rows[index],
                         [&] { impl.add_sample(tasks[index], results[task_rows[index]]); });
  for (ChatResult& result : results) {
    if (!result.samples.empty() || !result.error.empty()) {
      result.drop_reason = {};
    } else if (result.drop_reason.empty()) {
      result.drop_reason = impl.options.add_generation_prompt ? "empty" : "untrained";
    }
  }
  return results;
}

std::vector<std::string> ChatTemplate::get_column_names() const {
  return impl_->normalizer.get_columns() | std::views::transform(&chat::RowColumn::name) |
         std::ranges::to<std::vector>();
}

std::optional<std::string> ChatTemplate::get_split_key(const ChatInput& input) const {
  try {
    return chat::make_split_key(impl_->normalizer.normalize_row(input));
  } catch (const DataError&) {
    return std::nullopt;
  }
}

const Tokenizer& ChatTemplate::get_tokenizer() const { return impl_->tokenizer; }
const std::string& ChatTemplate::get_source() const { return impl_->renderer.source.json; }

std::optional<TokenId> ChatTemplate::get_padding_id() const {
  const auto& token = impl_->renderer.source.padding_token;
  return token ? get_tokenizer().token_to_id(*token) : std::nullopt;
}

}  // namespace tokenmill
