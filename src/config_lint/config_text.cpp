#include "config_lint/config_text.h"

#include <algorithm>

#include "text/byte_order_mark.h"

namespace tokenmill {
namespace {

constexpr std::string_view kYamlWhitespace = " \t\r\n";

}  // namespace

std::string_view strip_whitespace(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kYamlWhitespace), text.size()));
  return text.substr(0, text.find_last_not_of(kYamlWhitespace) + 1);
}

ConfigText::ConfigText(std::string_view text, const std::string& name)
    : byte_order_mark(text.substr(0, get_byte_order_mark_size(text, name))),
      text_(text.substr(byte_order_mark.size())),
      documents_(parse_yaml(text_, name)),
      in_scalar_(text_.size()) {
  for (std::string_view rest = text_; !rest.empty(); rest.remove_prefix(lines.back().size())) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    lines.push_back(rest.substr(0, end + (rest.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  for (const YamlNode& document : documents_) {
    mark_scalars(document);
    collect_fields(document, "");
  }
}

void ConfigText::mark_scalars(const YamlNode& node) {
  if (node.style == YamlNode::Style::kAlias) return;
  for (const YamlNode& child : node.children) mark_scalars(child);
  if (node.kind != YamlNode::Kind::kScalar) return;
  for (std::size_t offset = node.begin; offset < std::min(node.end, text_.size()); ++offset)
    in_scalar_[offset] = true;
}

void ConfigText::collect_fields(const YamlNode& node, const std::string& prefix) {
  if (node.kind != YamlNode::Kind::kMapping || !node.is_nested()) return;
  for (auto key = node.children.begin(); key != node.children.end(); key += 2) {
    const YamlNode& value = key[1];
    const std::size_t line = get_line_index(key->begin);
    // The closing quote may start a line, and a block scalar includes its trailing blank lines.
    const std::size_t end = value.end + (value.style == YamlNode::Style::kQuoted ? 1 : 0);
    const bool ends_at_key =
        value.is_nested() || (value.begin == value.end && value.style != YamlNode::Style::kQuoted);
    const std::size_t last_line =
        ends_at_key ? line : get_line_index(text_.find_last_not_of(kYamlWhitespace, end - 1));
    fields.push_back({prefix + key->text, &value, line, std::max(line, last_line)});
    collect_fields(value, prefix + key->text + ".");
  }
}

std::size_t ConfigText::get_line_index(std::size_t offset) const {
  const auto get_line_offset = [&](std::string_view line) -> std::size_t {
    return line.data() - text_.data();
  };
  return std::ranges::upper_bound(lines, offset, {}, get_line_offset) - lines.begin() - 1;
}

std::optional<std::string_view> ConfigText::find_comment(std::size_t line) const {
  const std::string_view text = lines[line];
  for (std::size_t offset = 0; (offset = text.find('#', offset)) != std::string_view::npos;
       ++offset) {
    const bool follows_space = offset == 0 || text[offset - 1] == ' ' || text[offset - 1] == '\t';
    if (follows_space && !in_scalar_[text.data() - text_.data() + offset])
      return strip_whitespace(text.substr(offset));
  }
  return std::nullopt;
}

bool ConfigText::is_comment_line(std::size_t line) const {
  return find_comment(line) == strip_whitespace(lines[line]);
}

std::string ConfigText::get_comment_above(std::size_t line) const {
  std::size_t comment_line = line;
  while (comment_line > 0 && is_comment_line(comment_line - 1)) --comment_line;
  std::string text;
  for (; comment_line < line; ++comment_line) {
    std::string_view comment_text = strip_whitespace(lines[comment_line]);
    comment_text = strip_whitespace(
        comment_text.substr(std::min(comment_text.find_first_not_of('#'), comment_text.size())));
    text.append(comment_text).append(comment_text.empty() ? "\n" : " ");
  }
  return std::string(strip_whitespace(text));
}

bool ConfigText::has_blank_after(std::size_t line) const {
  return line + 1 >= lines.size() || strip_whitespace(lines[line + 1]).empty();
}

bool ConfigText::would_include_blank_line(const Field& field) const {
  if (field.value->kind != YamlNode::Kind::kScalar || field.value->style != YamlNode::Style::kBlock)
    return false;
  for (std::size_t line = field.line; line <= field.last_line; ++line) {
    std::string_view text = lines[line];
    if (const auto comment = find_comment(line)) text = {text.data(), comment->data()};
    text = strip_whitespace(text);
    // The `+` (keep) indicator in a block scalar's header preserves trailing blank lines.
    const std::string_view word = text.substr(text.find_last_of(" \t") + 1);
    if (word.starts_with('|') || word.starts_with('>')) return word.contains('+');
  }
  return false;
}

}  // namespace tokenmill
