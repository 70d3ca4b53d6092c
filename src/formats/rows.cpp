#include "tokenmill/formats/rows.h"

#include <algorithm>

namespace tokenmill {
namespace {

constexpr std::size_t kArenaPageSize = std::size_t{1} << 20;

}  // namespace

std::string_view StringArena::store(std::string_view text, std::string_view suffix) {
  const std::size_t size = text.size() + suffix.size();
  if (size >= remaining_bytes_) {
    if (used_page_count_ == pages_.size()) pages_.emplace_back();
    remaining_bytes_ = std::max(kArenaPageSize, size + 1);
    pages_[used_page_count_++].prepare_append(remaining_bytes_);
  }
  Buffer<char>& page = pages_[used_page_count_ - 1];
  page.append(text);
  page.append(suffix);
  remaining_bytes_ -= size;
  return page.view().substr(page.size() - size);
}

void StringArena::clear() {
  // Free the pages that a very long string has enlarged, and keep the others for reuse.
  std::erase_if(pages_, [](const Buffer<char>& page) { return page.size() > 8 * kArenaPageSize; });
  for (Buffer<char>& page : pages_) page.clear();
  used_page_count_ = remaining_bytes_ = 0;
}

void RowBatch::reset(std::size_t column_count, FragmentFlags new_fragment_flags) {
  columns.resize(column_count);
  for (auto& column : columns) column.clear();
  start_lines.clear();
  bad_rows.clear();
  repeated_header_lines.clear();
  arena.clear();
  item_arena.clear();
  layout.reset();
  fragment_flags = new_fragment_flags;
  newline_count = 0;
}

std::string_view RowBatch::store_items(std::span<const std::string_view> items) {
  return item_arena.store({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
}

void RowBatch::reject_row(BadRow row) {
  for (auto& column : columns) column.resize(size());
  bad_rows.push_back(std::move(row));
}

}  // namespace tokenmill
