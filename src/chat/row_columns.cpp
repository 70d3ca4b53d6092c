#include "chat/row_columns.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>
#include <utility>

#include "chat/json_values.h"

namespace tokenmill::chat {
namespace {

using enum ColumnKind;

struct Convention {
  std::string_view name;
  ColumnKind kind;
};

// The column names that have a meaning in OpenAI, TRL, Axolotl, LLaMA-Factory, ms-swift, XTuner,
// NeMo or verl.
constexpr auto kConventions = std::to_array<Convention>({
    {"functions", kFunctions},
    {"system", kSystem},
    {"system_prompt", kSystem},
    {"system_message", kSystem},
    {"system_instruction", kSystem},
    {"System", kSystem},
    {"history", kHistory},
    {"chat_history", kHistory},
    {"chat_template_kwargs", kTemplateVariables},
    {"enable_thinking", kEnableThinking},
    {"documents", kDocuments},
    {"loss_mask", kLossMask},
    {"instruction", kPromptSupplement},
    {"input", kPromptSupplement},
    {"context", kPromptSupplement},
    {"Instruction", kPromptSupplement},
    {"Input", kPromptSupplement},
    {"Context", kPromptSupplement},
    {"prompt", kUnselectedPrompt},
    {"question", kUnselectedPrompt},
    {"Question", kUnselectedPrompt},
    {"query", kUnselectedPrompt},
    {"problem", kUnselectedPrompt},
    {"messages", kUnselectedPrompt},
    {"conversations", kUnselectedPrompt},
    {"completion", kUnselectedAnswer},
    {"chosen", kUnselectedAnswer},
    {"rejected", kUnselectedAnswer},
    {"response", kUnselectedAnswer},
    {"output", kUnselectedAnswer},
    {"mask", kMaskedRoles},
    {"image", kMedia},
    {"image_url", kMedia},
    {"image_path", kMedia},
    {"images", kMedia},
    {"video", kMedia},
    {"videos", kMedia},
    {"audio", kMedia},
    {"audios", kMedia},
    {"label", kLabel},
    {"kto_tag", kLabel},
    {"weight", kWeight},
    {"sample_weight", kWeight},
    {"loss_weight", kWeight},
    {"loss_scale", kWeight},
});

// Returns `name` in the letter case of `example`, which is capitalized or all upper case.
std::string apply_letter_case(std::string_view name, std::string_view example) {
  const bool has_lower_case =
      std::ranges::any_of(example, [](unsigned char c) { return std::islower(c) != 0; });
  std::string result(name);
  std::transform(result.begin(), has_lower_case ? result.begin() + 1 : result.end(), result.begin(),
                 [](unsigned char c) { return std::toupper(c); });
  return result;
}

}  // namespace

std::string get_base_name(std::string_view column) {
  return fold_name(column.substr(column.rfind('.') + 1));
}

std::string get_paired_column(std::string_view column) {
  using NamePair = std::pair<std::string_view, std::string_view>;
  for (const auto& [name, paired_name] :
       {NamePair{"chosen", "rejected"}, NamePair{"rejected", "chosen"}}) {
    if (const std::size_t offset = column.find(name); offset != std::string_view::npos)
      return std::string(column).replace(offset, name.size(), paired_name);
  }
  return "";
}

std::vector<RowColumn> list_row_columns(const ChatColumns& options) {
  std::vector<RowColumn> columns;
  const auto add_optional = [&](const std::string& name, ColumnKind kind) {
    // The object around a selected column, such as `input` for `input.messages`, is not data.
    const auto is_same_or_nested = [&](const RowColumn& other) {
      return other.name == name || other.name.starts_with(name + ".");
    };
    if (!name.empty() && std::ranges::none_of(columns, is_same_or_nested) &&
        !std::ranges::contains(options.prompt, name) &&
        !std::ranges::contains(options.ignored_columns, name))
      columns.push_back({name, kind});
  };

  if (options.messages) {
    columns.push_back({*options.messages, kMessages, /*is_required=*/true});
  } else if (!get_paired_column(options.field_name).empty()) {
    // A fallback column would give both fields of a preference pair the same conversation.
    columns.push_back({options.field_name, kMessages, /*is_required=*/true});
  } else {
    add_optional(options.field_name, kMessages);
    for (const char* name : {"messages", "conversations", "conversation"})
      add_optional(name, kMessages);
  }
  for (const std::string& name : options.prompt) {
    // Rows often omit an empty `input`. Any other missing name is more likely misspelled.
    const std::string folded_name = fold_name(name);
    const bool is_supplement =
        options.prompt.size() > 1 &&
        (folded_name == "input" || folded_name == "context" || folded_name == "history");
    columns.push_back({name, kPrompt, !is_supplement});
  }

  // Conventional names apply at the top level, and beside a nested column such as `body.messages`.
  std::vector<std::string> prefixes{""};
  // Those names also apply in the letter case of a selected column, such as `Instruction`.
  std::string capitalized_name;
  for (const RowColumn& column : columns) {
    if (const std::size_t dot = column.name.rfind('.'); dot != std::string::npos)
      prefixes.push_back(column.name.substr(0, dot + 1));
    if (std::isupper(static_cast<unsigned char>(column.name[0])) != 0)
      capitalized_name = column.name;
  }
  for (const std::string& prefix : prefixes) {
    add_optional(prefix + options.tools, kTools);
    for (const char* name : {"tools", "available_tools"})
      add_optional(prefix + name, options.tools == "tools" ? kTools : kUnselectedTools);
    for (const auto& [name, kind] : kConventions) {
      add_optional(prefix + std::string(name), kind);
      if (!capitalized_name.empty())
        add_optional(prefix + apply_letter_case(name, capitalized_name), kind);
    }
  }
  add_optional(get_paired_column(options.messages.value_or(options.field_name)), kUnselectedAnswer);
  return columns;
}

}  // namespace tokenmill::chat
