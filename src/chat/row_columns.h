#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/chat/chat_template.h"

namespace tokenmill::chat {

/// What a column means for a row's conversation. `Normalizer` depends on the order of the values.
/// An *unselected* column has a conventional name, but the options do not select it.
enum class ColumnKind : std::uint8_t {
  // Selected by the options.
  kMessages,
  kPrompt,
  // Applied to the conversation.
  kTools,
  kFunctions,
  kSystem,
  kHistory,
  kTemplateVariables,
  kEnableThinking,
  kDocuments,
  kLossMask,
  // Only checked: such a column is an error if ignoring it would make the conversation wrong.
  kPromptSupplement,  // Further text of a prompt, such as Alpaca's `input`.
  kUnselectedPrompt,
  kUnselectedAnswer,
  kUnselectedTools,
  kMaskedRoles,  // NeMo's `mask`: the roles that are not trained on.
  kMedia,
  kLabel,  // As in KTO, false marks an undesirable answer.
  kWeight
};

struct RowColumn {
  std::string name;
  ColumnKind kind;
  bool is_required = false;
};

/// Returns the last component of the name `column` in lower case: `input` for `body.Input`.
std::string get_base_name(std::string_view column);

/// Returns the other column of a preference pair, such as `rejected_text` for `chosen_text`, or an
/// empty string if `column` is not part of a pair.
std::string get_paired_column(std::string_view column);

/// Returns the distinct columns that can affect a conversation. The candidates for the messages
/// come first, in order of precedence, and then the prompt's columns, in order.
std::vector<RowColumn> list_row_columns(const ChatColumns& options);

}  // namespace tokenmill::chat
