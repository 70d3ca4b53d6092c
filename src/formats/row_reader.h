#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "formats/inputs.h"
#include "formats/row_format.h"
#include "tokenmill/io/host.h"

namespace tokenmill {

/// The rows of a file that start in the byte range [`begin`, `end`) of its decoded content. If
/// `InputFile::is_sequential`, the slice is instead the blocks that start in that range. An `end`
/// of UINT64_MAX means the end of the file.
struct InputSlice {
  const InputFile* file;
  std::uint64_t begin = 0;
  std::uint64_t end = UINT64_MAX;
  /// The index among the slices of a job.
  std::uint64_t index = 0;

  /// Returns the content size in bytes, which is an estimate for a compressed file.
  [[nodiscard]] std::uint64_t size() const {
    return std::max(begin, std::min(end, file->status.size * file->get_expansion_factor())) - begin;
  }
  /// Returns the estimated number of file bytes, before decompression, that the slice covers.
  [[nodiscard]] std::uint64_t get_stored_size() const {
    return size() / file->get_expansion_factor();
  }
};

/// Reads the blocks of one slice. Not thread-safe.
class RowReader {
 public:
  virtual ~RowReader() = default;
  /// Reads the next block into `block`. Returns false at the end of the slice.
  virtual bool next(Block& block) = 0;
  /// Returns the number of lines before the slice, or nullopt if the caller must use
  /// RowReaderFactory::count_lines_before.
  [[nodiscard]] virtual std::optional<std::uint64_t> get_line_offset() const = 0;
};

/// Opens a slice of a Parquet or Arrow file through `host.open_table`.
std::unique_ptr<RowReader> open_table_reader(const HostCallbacks& host, const InputSlice& slice,
                                             const ColumnRequests& columns);

/// Opens row readers for every kind of input. A file that can only be read sequentially is kept
/// open from one slice to the next. Thread-safe. The factory must outlive its readers.
class RowReaderFactory {
 public:
  RowReaderFactory(Storage& storage, const HostCallbacks& host, ColumnRequests columns,
                   FragmentPolicy fragment_policy = {})
      : storage_(storage),
        host_(host),
        columns_(std::move(columns)),
        fragment_policy_(std::move(fragment_policy)) {}

  std::unique_ptr<RowReader> open(const InputSlice& slice);
  std::uint64_t count_lines_before(const InputSlice& slice);
  /// Closes the sequential files that are kept open for their next slices.
  void close_idle_readers();

 private:
  // The read state of a sequential file.
  struct Cursor;
  class LineReader;
  class CursorReader;
  using FileOffset = std::pair<const InputFile*, std::uint64_t>;

  [[nodiscard]] std::shared_ptr<RowFormat> create_format(const InputFile& file,
                                                         std::unique_ptr<ByteStream>& stream,
                                                         Block::SkippedHeader& header) const;
  std::shared_ptr<Cursor> take_cursor(const InputSlice& slice);
  /// Opens a reader of the file's own columns, without the columns of its Hive partitions.
  std::unique_ptr<RowReader> open_file(const InputSlice& slice);

  Storage& storage_;
  const HostCallbacks& host_;
  ColumnRequests columns_;
  FragmentPolicy fragment_policy_;

  std::mutex mutex_;
  // Keyed by the end offset of the last slice read, where the next slice resumes.
  std::map<FileOffset, std::shared_ptr<Cursor>> idle_cursors_;
  // Caches the number of lines before each offset that `count_lines_before` was called for.
  std::map<FileOffset, std::uint64_t> line_counts_;
};

}  // namespace tokenmill
