#include <algorithm>

#include "formats/row_format.h"
#include "text/lines.h"
#include "text/utf8.h"

namespace tokenmill {
namespace {

constexpr auto kNoOffset = std::string_view::npos;

struct TextRowAppender {
  void operator()(std::string_view text, std::uint64_t line) const {
    if (const auto invalid_offset = is_valid_utf8 ? std::nullopt : utf8::find_invalid(text)) {
      return rows.reject_row({line + count_newlines(text.substr(0, *invalid_offset)),
                              kInvalidUtf8Message, std::string(text)});
    }
    for (std::size_t index = 0; index < columns.size(); ++index)
      rows.columns[index].push_back(make_text_cell(columns[index], text, rows.arena));
    rows.start_lines.push_back(line);
  }

  const ColumnRequests& columns;
  RowBatch& rows;
  bool is_valid_utf8;
};

class TextFormat final : public RowFormat {
 public:
  TextFormat(ReadOptions options, ColumnRequests columns)
      : options_(std::move(options)),
        separator_(options_.separator.value_or("")),
        columns_(std::move(columns)) {
    // CRLF has already been converted to LF in the text, so convert the separator too.
    for (std::size_t offset = 0;
         !options_.keep_crlf && (offset = separator_.find("\r\n", offset)) != kNoOffset;) {
      separator_.erase(offset++, 1);
    }
  }

  [[nodiscard]] bool can_split_rows() const override { return true; }

  [[nodiscard]] std::size_t find_complete_rows_end(std::string_view bytes) const override {
    switch (options_.split) {
      case TextSplit::kLine:
        return find_complete_lines_end(bytes);
      case TextSplit::kParagraph:
        return find_last_blank_line_end(bytes);
      case TextSplit::kSeparator:
        return find_last_separator_end(bytes);
      default:
        return 0;
    }
  }

  void parse(const Block& block, RowBatch& rows) const override {
    rows.reset(columns_.size(), block.fragment_flags);
    const std::string_view bytes = block.bytes.view();
    const TextRowAppender append_row{columns_, rows, !utf8::find_invalid(bytes)};
    switch (options_.split) {
      case TextSplit::kLine:
        return parse_lines(bytes, append_row, rows);
      case TextSplit::kParagraph:
        return parse_paragraphs(bytes, append_row, rows);
      case TextSplit::kSeparator:
        return parse_separated(bytes, append_row, rows);
      default:
        append_row(bytes, 0);
        rows.newline_count = count_newlines(bytes);
    }
  }

 private:
  static std::size_t find_last_blank_line_end(std::string_view bytes) {
    // Ignore the first line, since `bytes` may start in the middle of a line.
    for (std::size_t end = bytes.rfind('\n'); end != kNoOffset && end > 0;) {
      const std::size_t previous_newline = bytes.rfind('\n', end - 1);
      if (previous_newline != kNoOffset &&
          is_blank(bytes.substr(previous_newline + 1, end - previous_newline - 1)))
        return end + 1;
      end = previous_newline;
    }
    return 0;
  }

  // Searches forward, since occurrences of a separator may overlap.
  [[nodiscard]] std::size_t find_last_separator_end(std::string_view bytes) const {
    std::size_t end = 0;
    for (std::size_t offset = 0; (offset = bytes.find(separator_, end)) != kNoOffset;)
      end = offset + separator_.size();
    return end;
  }

  void parse_lines(std::string_view bytes, const TextRowAppender& append_row,
                   RowBatch& rows) const {
    rows.newline_count = for_each_line(bytes, [&](std::string_view line, std::uint64_t line_index) {
      const bool has_newline = line.end() != bytes.end();
      if (has_newline && options_.keep_newlines) {
        line = {line.data(), line.size() + 1};
      } else if (has_newline && !options_.keep_crlf) {
        line = strip_trailing_cr(line);
      }
      append_row(line, line_index);
    });
  }

  void parse_paragraphs(std::string_view bytes, const TextRowAppender& append_row,
                        RowBatch& rows) const {
    std::optional<std::string_view> paragraph;
    std::uint64_t first_line = 0;
    rows.newline_count = for_each_line(bytes, [&](std::string_view line, std::uint64_t line_index) {
      if (is_blank(line) && (line_index > 0 || rows.fragment_flags.starts_first_row)) {
        if (paragraph) append_row(*std::exchange(paragraph, std::nullopt), first_line);
        return;
      }
      if (!paragraph) first_line = line_index;
      if (line.end() != bytes.end() && line.ends_with('\r') && options_.keep_crlf)
        line.remove_suffix(1);
      paragraph = {paragraph.value_or(line).begin(), line.end()};
    });
    if (paragraph) append_row(*paragraph, first_line);
  }

  void parse_separated(std::string_view bytes, const TextRowAppender& append_row,
                       RowBatch& rows) const {
    while (!bytes.empty()) {
      const std::string_view row = bytes.substr(0, bytes.find(separator_));
      append_row(row, rows.newline_count);
      const std::string_view consumed = bytes.substr(0, row.size() + separator_.size());
      rows.newline_count += count_newlines(consumed);
      bytes.remove_prefix(consumed.size());
    }
  }

  ReadOptions options_;
  std::string separator_;
  ColumnRequests columns_;
};

}  // namespace

std::shared_ptr<RowFormat> make_text_format(const ReadOptions& options, ColumnRequests columns) {
  return std::make_shared<TextFormat>(options, std::move(columns));
}

}  // namespace tokenmill
