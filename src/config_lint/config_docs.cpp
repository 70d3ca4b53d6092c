#include "tokenmill/recipe/config_docs.h"

#include <fmt/format.h>

#include <filesystem>

#include "config_lint/config_comments.h"
#include "config_lint/config_text.h"
#include "text/markdown.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

std::vector<std::string> lint_config(std::string_view text, const std::string& name) {
  const ConfigText config(text, name);
  std::vector<std::string> findings;
  const auto add_finding = [&](std::string_view rule_violation, std::size_t line) {
    findings.push_back(fmt::format("{} line {}: {}", rule_violation, line + 1,
                                   strip_whitespace(config.lines[line])));
  };
  for (const auto& field : config.fields) {
    if (config.get_comment_above(field.line).empty())
      add_finding("Missing comment above", field.line);
    if (config.find_comment(field.line)) add_finding("Inline comment found on", field.line);
    if (!config.has_blank_after(field.last_line))
      add_finding("Missing blank line after", field.last_line);
  }
  return findings;
}

std::string fix_config(std::string_view text, const std::string& name) {
  const ConfigText config(text, name);
  std::string fixed = format_comments(config);
  if (to_json(parse_yaml(fixed, name)) !=
      to_json(parse_yaml(text.substr(config.byte_order_mark.size()), name)))
    throw DataError(name + ": fixing this file automatically would change a value; fix it by hand");
  return fixed.insert(0, config.byte_order_mark);
}

std::string document_config(std::string_view text, const std::string& name) {
  const ConfigText config(text, name);
  std::string page =
      fmt::format("# {}\n\n| Key | Value | Description |\n|---|---|---|\n",
                  markdown::escape_text(std::filesystem::path(name).filename().string()));
  for (const auto& [path, value, line, last_line] : config.fields) {
    const bool has_fields = value->kind == YamlNode::Kind::kMapping && value->is_nested();
    page += fmt::format("| {} | {} | {} |\n", markdown::format_code(path),
                        has_fields ? "" : markdown::format_code(to_json(*value)),
                        markdown::escape_text(config.get_comment_above(line)));
  }
  return page;
}

}  // namespace tokenmill
