// Finds the chat templates of a model directory.

#include "tokenizer/directory/model_files.h"
#include "tokenizer/model_directory.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

using namespace model_files;

namespace {

// `value` is one template, a list of {"name", "template"}, or an object of templates by name.
ChatTemplates parse_templates(Json value) {
  ChatTemplates templates;
  const auto add_template = [&](std::string_view name, Json source) {
    if (name == "default") templates.default_template = source.string();
    if (name == "tool_use") templates.tool_template = source.string();
  };
  if (value.is_array()) {
    for (const Json entry : value.items()) add_template(entry["name"].string(), entry["template"]);
  } else if (value.is_object()) {
    value.for_each_member(add_template);
  } else {
    add_template("default", value);
  }
  return templates;
}

// Returns nullopt for Jinja source, which may itself be valid JSON, or be in a file named *.json.
std::optional<JsonDocument> parse_if_json(const std::string& text, const std::string& path) {
  const bool has_json_name = path.ends_with(".json");
  try {
    JsonDocument document(text, path);
    const Json root = document.get_root();
    if (has_json_name || (root.is_object() && root.find("chat_template"))) return document;
  } catch (const DataError&) {
    if (has_json_name && text.contains(R"("chat_template")")) throw;
  }
  return std::nullopt;
}

}  // namespace

ChatTemplates ChatTemplates::from_file(const std::string& path) {
  std::string text = decode_text(read_file(path), path);
  const auto document = parse_if_json(text, path);
  if (!document) return {.default_template = std::move(text)};
  const Json root = document->get_root();
  const Json value = root.is_object() ? root["chat_template"] : root;
  ChatTemplates templates = parse_templates(value);
  if (!templates.default_template) value.fail(R"(no template is named "default")");
  return templates;
}

ChatTemplates ModelDirectory::read_chat_templates() const {
  ChatTemplates templates{.default_template = find_text(kDefaultTemplate)};
  if (!templates.default_template) templates.default_template = find_text(kChatTemplate);
  if (!templates.default_template) {
    // Multimodal models may have their template only in chat_template.json, which the model's
    // processor class in transformers reads.
    const auto stored = tokenizer_config_.get_root().find("chat_template");
    if (stored) {
      templates = parse_templates(*stored);
    } else if (files_.contains(kProcessorTemplate)) {
      templates = parse_templates(parse_file(kProcessorTemplate).get_root()["chat_template"]);
    }
  }
  if (auto tool_template = find_text(kToolTemplate))
    templates.tool_template = std::move(tool_template);
  return templates;
}

}  // namespace tokenmill
