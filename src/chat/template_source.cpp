#include "chat/template_source.h"

#include <cctype>
#include <map>

#include "tokenizer/model_directory.h"
#include "tokenmill/base/error.h"

namespace tokenmill::chat {
namespace {

bool contains_identifier(std::string_view source, std::string_view name) {
  const auto is_word_at = [&](std::size_t index) {
    return index < source.size() &&
           (source[index] == '_' || std::isalnum(static_cast<unsigned char>(source[index])) != 0);
  };
  for (std::size_t index = source.find(name); index != std::string_view::npos;
       index = source.find(name, index + 1)) {
    if ((index == 0 || !is_word_at(index - 1)) && !is_word_at(index + name.size())) return true;
  }
  return false;
}

}  // namespace

Tokenizer load_tokenizer(const std::string& tokenizer_path) {
  return ModelDirectory(tokenizer_path).load_chat_tokenizer();
}

TemplateSource::TemplateSource(const std::string& tokenizer_path, const ChatOptions& options) {
  ModelDirectory directory(tokenizer_path);
  const ChatTemplates templates = options.template_file
                                      ? ChatTemplates::from_file(*options.template_file)
                                      : directory.read_chat_templates();
  if (!templates.default_template)
    throw OptionError(
        "tokenizer",
        tokenizer_path +
            ": the tokenizer has no chat template; use the instruct model's tokenizer, or set "
            "`template`");
  text = *templates.default_template + templates.tool_template.value_or("");

  // `json` is part of a job's identity, which decides whether the job can resume. It lists the
  // tokens of tokenizer_config.json, and tokens from other files only if the templates use them.
  std::map<std::string, std::string> tokens;
  for (const NamedToken& named : directory.get_declared_tokens()) {
    const bool is_listed =
        named.source == "tokenizer_config.json" && named.name.ends_with("_token");
    if (!named.is_null && (is_listed || contains_identifier(text, named.name)))
      tokens.emplace(named.name, named.token.content);
  }
  const JsonDocument variables(options.variables.text, "variables");
  std::vector<std::string_view> missing_tokens;
  for (const std::string_view name : ModelDirectory::kStandardTokenNames) {
    if (!contains_identifier(text, name) || variables.get_root().find(name)) continue;
    const auto named = directory.resolve_token(name);
    if (!named) {
      missing_tokens.push_back(name);
    } else if (!named->is_null) {
      tokens.emplace(name, named->token.content);
    }
  }
  for (const std::string_view name : {"eos_token", "pad_token"}) {
    const NamedToken* named = directory.find_declared_token(name);
    if (named != nullptr && !named->is_null) padding_token = named->token.content;
  }

  JsonWriter out(/*pretty=*/true);
  out.object([&] {
    out.member("template", templates.default_template);
    out.member("tool_template", templates.tool_template);
    out.member("date", options.date);
    if (!missing_tokens.empty()) out.member("missing_tokens", missing_tokens);
    out.key("variables").object([&] {
      for (const auto& [key, token] : tokens) {
        if (!variables.get_root().find(key)) out.member(key, token);
      }
      variables.get_root().for_each_member(
          [&](std::string_view key, Json value) { value.write(out.key(key)); });
    });
  });
  json = out.take() + "\n";
}

}  // namespace tokenmill::chat
