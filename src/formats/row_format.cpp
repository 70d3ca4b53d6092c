#include "formats/row_format.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/names.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json_writer.h"

namespace tokenmill {

void check_no_lone_cr(std::string_view first_bytes, std::string_view name) {
  // The first LF may be inside a quoted cell of a later row.
  const std::string_view first_line = first_bytes.substr(0, first_bytes.find('\n'));
  const std::size_t index = first_line.find('\r');
  const bool is_quoted = std::ranges::count(first_line.substr(0, index), '"') % 2 == 1;
  if (!is_quoted && first_line.find_first_not_of('\r', index) != std::string_view::npos)
    throw DataError(
        fmt::format("{}:1: lines end with CR alone; save the file with LF or CRLF", name));
}

std::string_view make_text_cell(const ColumnRequest& column, std::string_view text,
                                StringArena& arena) {
  return column.cell_format == ColumnRequest::CellFormat::kJson ? arena.store(to_json(text)) : text;
}

std::string describe_missing_column(std::string_view kind, const ColumnRequest& column,
                                    std::span<const std::string_view> available_names) {
  constexpr std::size_t kMaxListedNames = 12;
  std::vector<std::string> names;
  for (const std::string_view name : available_names) {
    if (names.size() <= kMaxListedNames)
      names.push_back(names.size() < kMaxListedNames ? quote(name) : "...");
  }
  return fmt::format("no {} {} among [{}]{}; {}", kind, quote(column.name), fmt::join(names, ", "),
                     format_suggestion(column.name, available_names), column.remedy);
}

std::string describe_not_text(std::string_view kind, std::string_view column,
                              std::string_view actual_value) {
  return fmt::format("the {} {} holds {}, not a string; fix the row, or set `on_error=skip`", kind,
                     quote(column), actual_value);
}

bool BlockReader::next(Block& block) {
  if (!stream_) return false;
  read_fragment(block);
  for (Block fragment; fragment_policy_.rejoins_fragments && is_inside_row_;) {
    check_row_size(block);
    read_fragment(fragment);
    block.bytes.append(fragment.bytes);
    block.fragment_flags.ends_last_row = fragment.fragment_flags.ends_last_row;
  }
  block.is_last = !stream_;
  block.parser = format_;
  block.skipped_header = {};
  block.input_size = block.bytes.size();
  offset_ += block.bytes.size();
  return true;
}

void BlockReader::check_row_size(const Block& block) const {
  if (block.bytes.size() <= kMaxRowSize) return;
  throw RowTooLong(
      fmt::format("a row is over 1 GiB and cannot be divided; {}", format_->get_long_row_hint()));
}

void BlockReader::read_fragment(Block& block) {
  Buffer<char>& bytes = block.bytes;
  // Free a buffer that a very long row has enlarged.
  if (bytes.size() > 16 * kBlockSize) bytes = {};
  bytes.clear();
  bytes.append(unconsumed_bytes_);
  std::size_t end = 0;
  block.fragment_flags = {.starts_first_row = !std::exchange(is_inside_row_, false)};
  while (end == 0) {
    check_row_size(block);
    // Doubling the buffer on each read keeps the search for a long row's end linear.
    const std::size_t requested_size =
        std::max(kBlockSize, std::min(bytes.size(), kMaxRowSize - bytes.size()));
    const std::size_t read_size =
        stream_->read({bytes.prepare_append(requested_size + Block::kPadding), requested_size});
    bytes.resize(bytes.size() + read_size);
    if (read_size < requested_size) {
      stream_.reset();
      end = bytes.size();
      break;
    }
    end = format_->find_complete_rows_end(bytes.view());
    if (end > 0) break;
    end = find_fragment_end(bytes.view());
    is_inside_row_ = end > 0;
  }
  block.fragment_flags.ends_last_row = !is_inside_row_;
  unconsumed_bytes_.clear();
  unconsumed_bytes_.append(bytes.view().substr(end));
  bytes.resize(end);
}

// Returns an offset at which to split a long row, or 0 if there is none. The offset is at least
// kMargin bytes before the end of `bytes` and follows a non-whitespace character, so it cannot fall
// inside a row terminator.
std::size_t BlockReader::find_fragment_end(std::string_view bytes) const {
  constexpr std::size_t kMargin = std::size_t{16} << 10;
  const auto& find_split_offset = fragment_policy_.find_split_offset;
  if (!find_split_offset || !format_->can_split_rows()) return 0;
  bytes.remove_suffix(kMargin);
  for (auto split_offset = find_split_offset(bytes, bytes.size() - kMargin); split_offset;
       split_offset = find_split_offset(bytes, *split_offset + 1)) {
    if (utf8::get_byte(bytes, *split_offset - 1) > ' ') return *split_offset;
  }
  return 0;
}

}  // namespace tokenmill
