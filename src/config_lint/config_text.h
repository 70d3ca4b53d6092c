#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "yaml/yaml.h"

namespace tokenmill {

/// A YAML text parsed into lines and fields. Distinguishes comments from a `#` inside a value. Line
/// indices are 0-based.
class ConfigText {
 public:
  struct Field {
    /// The key path, joined by dots.
    std::string path;
    const YamlNode* value;
    /// The line of the key.
    std::size_t line;
    /// The line after which the linter requires a blank line: the last line of the value, or `line`
    /// if the value is nested or empty.
    std::size_t last_line;
  };

  /// Borrows `text`. `name` is its file name, for error messages.
  ConfigText(std::string_view text, const std::string& name);
  ConfigText(const ConfigText&) = delete;
  ConfigText& operator=(const ConfigText&) = delete;

  /// Each line includes its newline.
  std::vector<std::string_view> lines;
  std::vector<Field> fields;
  std::string_view byte_order_mark;

  /// Returns the comment on `line`, from its `#` to the end of the line, if there is one.
  [[nodiscard]] std::optional<std::string_view> find_comment(std::size_t line) const;
  /// Whether the line has a comment and nothing else.
  [[nodiscard]] bool is_comment_line(std::size_t line) const;
  /// Returns the comment lines directly above `line`, without their `#` and joined by spaces. A
  /// line that has only `#` becomes a newline.
  [[nodiscard]] std::string get_comment_above(std::size_t line) const;
  [[nodiscard]] bool has_blank_after(std::size_t line) const;
  /// Whether a blank line after the field would become part of its value.
  [[nodiscard]] bool would_include_blank_line(const Field& field) const;

 private:
  void mark_scalars(const YamlNode& node);
  void collect_fields(const YamlNode& node, const std::string& prefix);
  [[nodiscard]] std::size_t get_line_index(std::size_t offset) const;

  std::string_view text_;
  std::vector<YamlNode> documents_;
  // For each byte of `text_`, whether it is part of a scalar.
  std::vector<bool> in_scalar_;
};

/// Returns `text` without leading and trailing whitespace.
std::string_view strip_whitespace(std::string_view text);

}  // namespace tokenmill
