#include "config_lint/config_comments.h"

#include <algorithm>
#include <ranges>

#include "config_lint/config_directives.h"

namespace tokenmill {
namespace {

std::string_view get_newline(std::string_view line) {
  return line.substr(line.find_last_not_of("\r\n") + 1);
}

std::size_t get_indentation(std::string_view line) {
  constexpr std::size_t kTabWidth = 8;
  std::size_t column = 0;
  for (const char byte : line.substr(0, line.find_first_not_of(" \t")))
    column += byte == '\t' ? kTabWidth - (column % kTabWidth) : 1;
  return column;
}

// A trailing comment, divided into the prose, which moves above the field, and the directives for
// other tools, which stay on the line.
struct CommentParts {
  std::string prose;
  std::string directives;
};

// A trailing comment can have several parts that each start with `#`, as in `# The key.  # noqa`.
CommentParts split_comment(std::string_view comment) {
  CommentParts parts;
  while (!comment.empty()) {
    const std::size_t end = std::min(comment.find(" #"), comment.find("\t#"));
    const std::string_view part = comment.substr(0, end == std::string_view::npos ? end : end + 1);
    (is_directive(part) ? parts.directives : parts.prose).append(part);
    comment.remove_prefix(part.size());
  }
  return parts;
}

class CommentFormatter {
 public:
  explicit CommentFormatter(const ConfigText& config)
      : config_(config), lines_(config.lines.begin(), config.lines.end()) {
    if (!lines_.empty() && !get_newline(lines_[0]).empty()) newline_ = get_newline(config.lines[0]);
  }

  void format_field(const ConfigText::Field& field) {
    std::string moved_text;
    std::size_t last_moved_line = move_comment(field, field.line, moved_text);
    // A trailing comment after a multi-line value is moved only if it has continuation lines, which
    // the inserted blank line would separate from it.
    if (field.last_line != field.line) {
      last_moved_line = field.last_line;
      if (find_comment_end(field, field.last_line) != field.last_line)
        last_moved_line = move_comment(field, field.last_line, moved_text);
    }
    lines_[find_insertion_line(field)].insert(0, moved_text);
    if (!config_.has_blank_after(last_moved_line) && !config_.would_include_blank_line(field))
      lines_[field.last_line] += newline_;
  }

  [[nodiscard]] std::string join_lines() const {
    return lines_ | std::views::join | std::ranges::to<std::string>();
  }

 private:
  // Returns the last line of the trailing comment on `line`. A following comment line is a
  // continuation if it is indented further than both `field` and the next line of YAML. With less
  // indentation, it documents that next line.
  [[nodiscard]] std::size_t find_comment_end(const ConfigText::Field& field,
                                             std::size_t line) const {
    if (!config_.find_comment(line)) return line;
    const auto& lines = config_.lines;
    std::size_t next_line = line + 1;
    while (next_line < lines.size() && config_.is_comment_line(next_line)) ++next_line;
    std::size_t indentation = get_indentation(lines[field.line]);
    if (!config_.has_blank_after(next_line - 1))
      indentation = std::max(indentation, get_indentation(lines[next_line]));
    while (line + 1 < next_line && get_indentation(lines[line + 1]) > indentation &&
           !is_directive(strip_whitespace(lines[line + 1])))
      ++line;
    return line;
  }

  // Removes the trailing comment on `line` and its continuation lines, except for directives, and
  // appends the removed text to `moved_text`. Returns the comment's last line.
  std::size_t move_comment(const ConfigText::Field& field, std::size_t line,
                           std::string& moved_text) {
    const auto comment = config_.find_comment(line);
    if (!comment) return line;
    const std::string_view key_line = config_.lines[field.line];
    const std::string_view indentation = key_line.substr(0, key_line.find_first_not_of(' '));
    const auto append_line = [&](std::string_view text) {
      moved_text.append(indentation).append(strip_whitespace(text)).append(newline_);
    };
    if (const auto [prose, directives] = split_comment(*comment); !prose.empty()) {
      append_line(prose);
      std::string content(config_.lines[line].data(), comment->data());
      content += directives;
      content.erase(content.find_last_not_of(" \t") + 1);
      lines_[line] = content.append(get_newline(config_.lines[line]));
    }
    const std::size_t last_line = find_comment_end(field, line);
    for (std::size_t next_line = line + 1; next_line <= last_line; ++next_line) {
      append_line(config_.lines[next_line]);
      lines_[next_line].clear();
    }
    return last_line;
  }

  // Moved comments go above the field, and above any directive that must directly precede it.
  [[nodiscard]] std::size_t find_insertion_line(const ConfigText::Field& field) const {
    std::size_t line = field.line;
    while (line > 0 && config_.is_comment_line(line - 1) &&
           is_next_line_directive(strip_whitespace(config_.lines[line - 1])))
      --line;
    return line;
  }

  const ConfigText& config_;
  std::vector<std::string> lines_;
  std::string_view newline_ = "\n";
};

}  // namespace

std::string format_comments(const ConfigText& config) {
  CommentFormatter formatter(config);
  for (const auto& field : config.fields) formatter.format_field(field);
  return formatter.join_lines();
}

}  // namespace tokenmill
