#include <algorithm>

#include "formats/json/json_rows.h"
#include "json/json_scan.h"
#include "text/lines.h"

namespace tokenmill {
namespace {

using json_scan::kUnterminated;

class JsonlFormat final : public RowFormat {
 public:
  explicit JsonlFormat(ColumnRequests columns) : columns_(std::move(columns)) {}

  [[nodiscard]] std::size_t find_complete_rows_end(std::string_view bytes) const override {
    return find_complete_lines_end(bytes);
  }

  void parse(const Block& block, RowBatch& rows) const override {
    constexpr std::string_view kHint =
        "; JSONL has one whole object on each line, so try `format=json`";
    rows.reset(columns_.size(), block.fragment_flags);
    rows.newline_count =
        for_each_line(block.bytes.view(), [&](std::string_view line, std::uint64_t line_index) {
          if (!is_blank(line)) add_json_row(line, line_index, columns_, kHint, rows);
        });
  }

 private:
  ColumnRequests columns_;
};

// Parses consecutive JSON values, which are inside a list if `is_list`. A gap is the whitespace,
// commas and list brackets between two rows. A block starts at the file's start or just after a
// row, so no gap spans two blocks.
class JsonFormat final : public RowFormat {
 public:
  JsonFormat(ColumnRequests columns, bool is_list)
      : columns_(std::move(columns)), is_list_(is_list) {}

  [[nodiscard]] std::size_t find_complete_rows_end(std::string_view bytes) const override {
    std::size_t end = 0;
    for (std::size_t offset = 0; (offset = read_gap(bytes, end).end) < bytes.size();) {
      const std::size_t row_end = json_scan::find_value_end(bytes, offset);
      if (row_end == kUnterminated) break;
      end = row_end;
    }
    return end;
  }
  [[nodiscard]] std::string_view get_long_row_hint() const override {
    return "a quote or bracket may be unclosed, or the rows may need `row_path`";
  }

  void parse(const Block& block, RowBatch& rows) const override {
    rows.reset(columns_.size(), block.fragment_flags);
    const std::string_view bytes = block.bytes.view();
    std::size_t counted_offset = 0;
    // Counts the newlines up to `offset`, and returns the index of the line that contains it.
    const auto advance_line = [&](std::size_t offset) {
      const std::size_t previous_offset = std::exchange(counted_offset, offset);
      return rows.newline_count +=
             count_newlines(bytes.substr(previous_offset, offset - previous_offset));
    };
    const auto reject_as_fatal = [&](std::size_t offset, const char* message) {
      rows.reject_row({.line = advance_line(offset), .cause = message, .is_fatal = true});
    };
    for (std::size_t offset = 0; offset < bytes.size() || block.is_last;) {
      const Gap gap = read_gap(bytes, offset);
      if (gap.end == bytes.size()) {
        if (is_list_ && !gap.closes_list)
          reject_as_fatal(offset, "the list is never closed; the file may be truncated");
        break;
      }
      if (gap.closes_list)
        return reject_as_fatal(gap.end, "invalid JSON: more data follows the end of the list");
      offset = json_scan::find_value_end(bytes, gap.end);
      if (offset == kUnterminated)
        return reject_as_fatal(gap.end, "this row is unterminated; the file may be truncated");
      add_json_row(bytes.substr(gap.end, offset - gap.end), advance_line(gap.end), columns_, "",
                   rows);
    }
    advance_line(bytes.size());
  }

 private:
  struct Gap {
    std::size_t end;
    bool closes_list;
  };

  // Skips whitespace, commas, and the brackets around the rows. Lists may be concatenated.
  [[nodiscard]] Gap read_gap(std::string_view bytes, std::size_t offset) const {
    bool closes_list = false;
    bool can_open_list = offset == 0;
    for (; offset < bytes.size(); ++offset) {
      const char byte = bytes[offset];
      if (json_scan::kWhitespace.contains(byte)) continue;
      const bool is_bracket = is_list_ && (byte == ']' || (byte == '[' && can_open_list));
      if (!is_bracket && byte != ',') break;
      closes_list = can_open_list = byte == ']';
    }
    return {offset, closes_list};
  }

  ColumnRequests columns_;
  bool is_list_;
};

}  // namespace

std::shared_ptr<RowFormat> make_jsonl_format(ColumnRequests columns) {
  return std::make_shared<JsonlFormat>(std::move(columns));
}

std::shared_ptr<RowFormat> make_json_format(ColumnRequests columns, std::string_view first_bytes) {
  const std::size_t first_offset = first_bytes.find_first_not_of(json_scan::kWhitespace);
  return std::make_shared<JsonFormat>(
      std::move(columns), first_offset != kUnterminated && first_bytes[first_offset] == '[');
}

}  // namespace tokenmill
