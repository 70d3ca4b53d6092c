#pragma once

#include "base/names.h"
#include "tokenmill/chat/chat_template.h"

namespace tokenmill {

/// See json/options.h.
void declare(ChatColumns& columns, auto&& option) {
  option(
      "column", columns.messages,
      "The column that has the messages. By default the field's name, messages or conversations.");
  option("prompt", columns.prompt,
         "Columns of messages or user text that precede the conversation and are not trained on. "
         "Adjacent texts are joined by a newline.");
  option("tools", columns.tools, "The column that has the tool definitions, if a row has any.");
  option("ignore_columns", columns.ignored_columns,
         "Columns that are only metadata, despite a name such as system, input, images or label.");
  option("ignore_message_keys", columns.ignored_message_keys,
         "Keys of a message that are only metadata, despite a name such as weight or loss.");
}

/// `options.columns` is declared separately.
void declare(ChatOptions& options, auto&& option) {
  option("template", options.template_file,
         "A Jinja file that overrides the tokenizer's chat template.");
  option("variables", options.variables,
         "Additional variables for the template, such as enable_thinking.");
  option("date", options.date, "The date that the template uses as today's, as YYYY-MM-DD.");
  option("add_generation_prompt", options.add_generation_prompt,
         "Treat rows as prompts, as for RL: end each with the header of an assistant turn.");
  option("train_on", options.train_on, "Which of the assistant's turns are trained on.",
         EnumNames<2>{"all", "last"});
  option("reasoning", options.reasoning,
         "If the template drops the reasoning of earlier turns: accept that (last), make a sample "
         "of each turn (per_turn), or restore it (all).",
         EnumNames<3>{"last", "per_turn", "all"});
  option("parse_special_tokens", options.parse_special_tokens,
         "Turn the text of a control token, inside a message, into that token.");
  option("max_length", options.max_length, "The maximum number of tokens in a row.");
  option("truncation", options.truncation,
         "What to do with a row over max_length: report an error, drop it, or remove tokens from "
         "its left, right or middle.",
         EnumNames<5>{"error", "drop", "left", "right", "middle"});
}

}  // namespace tokenmill
