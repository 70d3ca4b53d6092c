#include "formats/aligned_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/names.h"
#include "storage/streams.h"
#include "text/lines.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

BlockReader open_line_reader(Storage& storage, const InputFile& file) {
  return {open_text(storage, file.path, file.options.encoding),
          make_text_format({.split = TextSplit::kLine}, {})};
}

// Unlike `count_newlines`, this counts a last line that has no newline.
std::uint64_t count_all_lines(std::string_view bytes) {
  return count_newlines(bytes) + (bytes.empty() || bytes.ends_with('\n') ? 0 : 1);
}

// Parses a block that holds `line_count` lines of each file, one file after another.
class AlignedLinesParser final : public RowParser {
 public:
  AlignedLinesParser(const InputFile& primary, ColumnRequests columns,
                     std::vector<std::size_t> file_indices, std::uint64_t line_count)
      : primary_(primary),
        columns_(std::move(columns)),
        file_indices_(std::move(file_indices)),
        line_count_(line_count) {}

  void parse(const Block& block, RowBatch& rows) const override {
    rows.reset(columns_.size(), {});
    rows.newline_count = line_count_;
    std::vector<std::string_view> lines;
    lines.reserve(line_count_ * (primary_.aligned.size() + 1));
    for_each_line(block.bytes.view(), [&](std::string_view line, std::uint64_t) {
      lines.push_back(primary_.options.keep_crlf ? line : strip_trailing_cr(line));
    });
    const bool is_valid_utf8 = !utf8::find_invalid(block.bytes.view());
    for (std::uint64_t row = 0; row < line_count_; ++row) {
      const auto get_line = [&](std::size_t file_index) {
        return lines[(file_index * line_count_) + row];
      };
      const auto invalid_file = is_valid_utf8
                                    ? file_indices_.end()
                                    : std::ranges::find_if(file_indices_, [&](std::size_t file) {
                                        return utf8::find_invalid(get_line(file)).has_value();
                                      });
      if (invalid_file != file_indices_.end()) {
        rows.reject_row({.line = row,
                         .cause = kInvalidUtf8Message,
                         .text = std::string(get_line(*invalid_file)),
                         .column = columns_[invalid_file - file_indices_.begin()].name});
        continue;
      }
      for (std::size_t index = 0; index < columns_.size(); ++index) {
        // A blank line is treated as empty. It is a null cell in an optional column, and otherwise
        // drops its row.
        const std::string_view line =
            is_blank(get_line(file_indices_[index])) ? "" : get_line(file_indices_[index]);
        rows.columns[index].push_back(line.empty() && columns_[index].is_optional
                                          ? std::string_view()
                                          : make_text_cell(columns_[index], line, rows.arena));
      }
      rows.start_lines.push_back(row);
    }
  }

 private:
  const InputFile& primary_;
  ColumnRequests columns_;
  std::vector<std::size_t> file_indices_;
  std::uint64_t line_count_;
};

}  // namespace

const InputFile& find_column_file(const InputFile& primary, std::string_view column) {
  const auto match = std::ranges::find(primary.aligned, column, &InputFile::column);
  return match == primary.aligned.end() ? primary : *match;
}

AlignedFiles::AlignedFiles(Storage& storage, const InputFile& primary, ColumnRequests columns)
    : storage_(storage), primary_(primary), columns_(std::move(columns)) {
  std::vector<std::string_view> names{primary.column};
  for (const InputFile& file : primary.aligned) {
    names.emplace_back(file.column);
    secondaries_.push_back({&file, open_line_reader(storage, file)});
  }
  for (const ColumnRequest& column : columns_) {
    const auto match = std::ranges::find(names, column.name);
    if (match == names.end()) {
      throw UsageError(fmt::format("no file for the column {}{}; the source's files are {}",
                                   quote(column.name), format_suggestion(column.name, names),
                                   fmt::join(names, ", ")));
    }
    file_indices_.push_back(match - names.begin());
  }
}

std::uint64_t AlignedFiles::take_lines(SecondaryFile& secondary, std::uint64_t max_line_count,
                                       Buffer<char>& out) {
  std::uint64_t taken_count = 0;
  while (taken_count < max_line_count) {
    const std::string_view remaining = secondary.block.bytes.view().substr(secondary.block_offset);
    if (remaining.empty()) {
      if (!secondary.reader.next(secondary.block)) break;
      secondary.block_offset = 0;
      continue;
    }
    const simd::LinePrefix lines = simd::measure_lines(remaining, max_line_count - taken_count);
    // Only the file's last line can lack a newline.
    const std::string_view text =
        lines.line_count > 0 ? remaining.substr(0, lines.byte_count) : remaining;
    out.append(text);
    if (lines.line_count == 0) out.push_back('\n');
    secondary.block_offset += text.size();
    taken_count += std::max<std::uint64_t>(lines.line_count, 1);
  }
  return taken_count;
}

void AlignedFiles::append_aligned_lines(Block& block) {
  const std::uint64_t line_count = count_all_lines(block.bytes.view());
  if (line_count > 0 && !block.bytes.view().ends_with('\n')) block.bytes.push_back('\n');
  for (SecondaryFile& secondary : secondaries_) {
    // For the last block, request one extra line to detect a secondary file that is too long.
    if (take_lines(secondary, line_count + (block.is_last ? 1 : 0), block.bytes) != line_count)
      throw_line_count_mismatch(*secondary.file);
  }
  block.parser =
      std::make_shared<AlignedLinesParser>(primary_, columns_, file_indices_, line_count);
}

void AlignedFiles::throw_line_count_mismatch(const InputFile& other) const {
  const auto count_file_lines = [&](const InputFile& file) {
    std::uint64_t line_count = 0;
    BlockReader reader = open_line_reader(storage_, file);
    for (Block block; reader.next(block);) line_count += count_all_lines(block.bytes.view());
    return line_count;
  };
  throw DataError(
      fmt::format("{} has {} lines, and {} has {}; aligned files must have the same line count",
                  primary_.path, count_file_lines(primary_), other.path, count_file_lines(other)));
}

}  // namespace tokenmill
