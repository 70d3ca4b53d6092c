#include "formats/row_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/aligned_files.h"
#include "formats/json/row_path.h"
#include "formats/partition_reader.h"
#include "formats/svmlight/svmlight_format.h"
#include "formats/text_checks.h"
#include "storage/streams.h"
#include "text/lines.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Reads through a function, and adds the bytes read to `byte_count`.
class CountingStream final : public ByteStream {
 public:
  using Read = std::function<std::size_t(std::span<char>)>;
  CountingStream(Read read, std::uint64_t& byte_count)
      : read_(std::move(read)), byte_count_(byte_count) {}

  std::size_t read(std::span<char> out) override {
    const std::size_t read_size = read_(out);
    byte_count_ += read_size;
    return read_size;
  }

 private:
  Read read_;
  std::uint64_t& byte_count_;
};

// Returns the last entry for the same file at or before `file_offset`, or `entries.end()`.
template <class Map>
auto find_floor_entry(Map& entries, const typename Map::key_type& file_offset) {
  const auto after = entries.upper_bound(file_offset);
  return after != entries.begin() && std::prev(after)->first.first == file_offset.first
             ? std::prev(after)
             : entries.end();
}

}  // namespace

// The read state of a sequential file.
struct RowReaderFactory::Cursor {
  bool next(Block& block, bool counts_lines) {
    if (!block_reader->next(block)) return false;
    block.skipped_header = std::exchange(header, {});
    block.input_size = std::exchange(stored_bytes, 0);
    if (counts_lines)
      line_count += block.skipped_header.line_count + count_newlines(block.bytes.view());
    if (aligned) aligned->append_aligned_lines(block);
    return true;
  }
  [[nodiscard]] bool has_reached(std::uint64_t offset) const {
    return block_reader->get_offset() >= offset && !block_reader->is_inside_row();
  }

  // The number of file bytes, before decoding, that were read since the previous block.
  std::uint64_t stored_bytes = 0;
  Block::SkippedHeader header;
  std::uint64_t line_count = 0;
  std::optional<BlockReader> block_reader;
  std::optional<AlignedFiles> aligned;
};

class RowReaderFactory::LineReader final : public RowReader {
 public:
  explicit LineReader(BlockReader block_reader) : block_reader_(std::move(block_reader)) {}
  bool next(Block& block) override { return block_reader_.next(block); }
  [[nodiscard]] std::optional<std::uint64_t> get_line_offset() const override {
    return std::nullopt;
  }

 private:
  BlockReader block_reader_;
};

class RowReaderFactory::CursorReader final : public RowReader {
 public:
  CursorReader(RowReaderFactory& factory, const InputSlice& slice)
      : factory_(factory), slice_(slice), cursor_(factory.take_cursor(slice)) {
    for (Block skipped_block;
         !cursor_->has_reached(slice.begin) && cursor_->next(skipped_block, /*counts_lines=*/true);)
      check_cancelled();
    line_offset_ = cursor_->line_count;
  }

  bool next(Block& block) override {
    const bool is_last_slice = slice_.end == UINT64_MAX;
    if (!cursor_->has_reached(slice_.end) && cursor_->next(block, /*counts_lines=*/!is_last_slice))
      return true;
    const std::lock_guard lock(factory_.mutex_);
    if (is_last_slice) {
      auto& idle_cursors = factory_.idle_cursors_;
      idle_cursors.erase(idle_cursors.lower_bound({slice_.file, 0}),
                         idle_cursors.upper_bound({slice_.file, UINT64_MAX}));
    } else {
      factory_.idle_cursors_[{slice_.file, slice_.end}] = std::move(cursor_);
    }
    return false;
  }
  [[nodiscard]] std::optional<std::uint64_t> get_line_offset() const override {
    return line_offset_;
  }

 private:
  RowReaderFactory& factory_;
  InputSlice slice_;
  std::shared_ptr<Cursor> cursor_;
  std::uint64_t line_offset_ = 0;
};

std::shared_ptr<RowFormat> RowReaderFactory::create_format(const InputFile& file,
                                                           std::unique_ptr<ByteStream>& stream,
                                                           Block::SkippedHeader& header) const {
  const std::string_view name = get_display_name(file.path);
  const ColumnRequests columns = get_file_columns(file, columns_);
  if (file.options.format == InputFormat::kJsonl) return make_jsonl_format(columns);
  if (file.options.format == InputFormat::kText) return make_text_format(file.options, columns);
  if (file.options.format == InputFormat::kWet) return make_wet_format(columns, name);
  if (file.options.format == InputFormat::kJson && file.options.row_path) {
    stream = select_row_path(std::move(stream), *file.options.row_path, name);
    // `select_row_path` always yields a list.
    return make_json_format(columns, "[");
  }
  if (file.options.has_items())
    return make_item_format(file.options, columns, peek(stream, kItemSampleSize), name);
  std::string first_bytes = peek(stream, std::size_t{64} << 10);
  if (file.options.format == InputFormat::kJson) return make_json_format(columns, first_bytes);
  // The remaining formats are CSV and TSV. If the sample has few lines, the header may extend
  // beyond it.
  if (count_newlines(first_bytes) < 64) first_bytes = peek(stream, kMaxCsvHeaderSize);
  const auto [format, header_size, title_row_count] =
      read_csv_header(file.options, columns, first_bytes, name);
  header = {count_newlines(std::string_view(first_bytes).substr(0, header_size)), title_row_count};
  // Consume the header.
  stream->read({first_bytes.data(), header_size});
  return format;
}

std::shared_ptr<RowReaderFactory::Cursor> RowReaderFactory::take_cursor(const InputSlice& slice) {
  const InputFile& file = *slice.file;
  {
    const std::lock_guard lock(mutex_);
    if (const auto nearest = find_floor_entry(idle_cursors_, {&file, slice.begin});
        nearest != idle_cursors_.end())
      return std::move(idle_cursors_.extract(nearest).mapped());
  }
  auto cursor = std::make_shared<Cursor>();
  const auto memory_input = host_.memory_inputs.find(file.path);
  CountingStream::Read read =
      memory_input != host_.memory_inputs.end()
          ? memory_input->second
          : std::bind_front(&ByteStream::read, std::shared_ptr(storage_.open(file.path, 0)));
  auto stream =
      decode_text_stream(std::make_unique<CountingStream>(std::move(read), cursor->stored_bytes),
                         file.path, file.options.encoding);
  // `find_inputs` has already checked a regular file. Any other input can be read only once, so it
  // is checked here.
  if (file.options.format == InputFormat::kText && file.status.kind != FileStatus::Kind::kFile)
    check_plain_text(stream, file, file.is_format_unknown);
  if (file.options.format == InputFormat::kText && !file.has_line_rows() && !file.options.keep_crlf)
    stream = convert_crlf_to_lf(std::move(stream));
  auto format = create_format(file, stream, cursor->header);
  cursor->block_reader.emplace(std::move(stream), std::move(format),
                               file.column.empty() ? fragment_policy_ : FragmentPolicy());
  if (!file.column.empty()) cursor->aligned.emplace(storage_, file, columns_);
  return cursor;
}

std::unique_ptr<RowReader> RowReaderFactory::open(const InputSlice& slice) {
  return add_partition_columns(open_file(slice), *slice.file, columns_);
}

std::unique_ptr<RowReader> RowReaderFactory::open_file(const InputSlice& slice) {
  const InputFile& file = *slice.file;
  if (file.options.is_arrow())
    return open_table_reader(host_, slice, get_file_columns(file, columns_));
  if (file.is_sequential()) return std::make_unique<CursorReader>(*this, slice);
  auto stream = open_lines(storage_, file.path, slice.begin, slice.end);
  Block::SkippedHeader no_header;
  auto format = create_format(file, stream, no_header);
  return std::make_unique<LineReader>(
      BlockReader(std::move(stream), std::move(format), fragment_policy_));
}

void RowReaderFactory::close_idle_readers() {
  const std::lock_guard lock(mutex_);
  idle_cursors_.clear();
}

std::uint64_t RowReaderFactory::count_lines_before(const InputSlice& slice) {
  std::unique_lock lock(mutex_);
  const auto nearest = find_floor_entry(line_counts_, {slice.file, slice.begin});
  const bool is_known = nearest != line_counts_.end();
  const std::uint64_t begin_offset = is_known ? nearest->first.second : 0;
  std::uint64_t line_count = is_known ? nearest->second : 0;
  lock.unlock();
  line_count += count_lines(storage_, slice.file->path, begin_offset, slice.begin);
  lock.lock();
  return line_counts_[{slice.file, slice.begin}] = line_count;
}

}  // namespace tokenmill
