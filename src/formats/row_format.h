#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tokenmill/formats/rows.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

class RowParser;

/// Consecutive unparsed rows of a file. The first and last rows are complete unless
/// `fragment_flags` says otherwise.
struct Block {
  /// Parsers may read this many bytes past the end of `bytes`.
  static constexpr std::size_t kPadding = 64;
  Buffer<char> bytes;
  FragmentFlags fragment_flags;
  /// Whether this is the last block of its stream.
  bool is_last = false;
  std::shared_ptr<const RowParser> parser;
  /// The non-data lines directly before the block: a header, and any title rows above it.
  struct SkippedHeader {
    std::uint64_t line_count = 0;
    std::uint64_t title_row_count = 0;
  } skipped_header;
  /// The number of input file bytes attributed to this block.
  std::uint64_t input_size = 0;
};

/// Parses blocks into rows. Reading has two stages: finding row boundaries, which is fast and
/// sequential, and parsing, which runs in parallel.
class RowParser {
 public:
  virtual ~RowParser() = default;
  /// Parses `block` into `rows`, whose cells may point into `block`.
  virtual void parse(const Block& block, RowBatch& rows) const = 0;
};

/// A parser for a byte stream, which also finds row boundaries.
class RowFormat : public RowParser {
 public:
  /// Returns the end offset of the last complete row in `bytes`, or 0. `bytes` may start inside a
  /// row.
  [[nodiscard]] virtual std::size_t find_complete_rows_end(std::string_view bytes) const = 0;
  /// Returns true if a row is plain text, so that a long one can be split into fragments.
  [[nodiscard]] virtual bool can_split_rows() const { return false; }
  /// Returns the likely cause or remedy to report for a row that exceeds the size limit.
  [[nodiscard]] virtual std::string_view get_long_row_hint() const {
    return "split it into shorter rows";
  }
};

using ColumnRequests = std::vector<ColumnRequest>;

std::shared_ptr<RowFormat> make_jsonl_format(ColumnRequests columns);
/// For consecutive JSON values, inside a list or not. `first_bytes` is the start of the file.
std::shared_ptr<RowFormat> make_json_format(ColumnRequests columns, std::string_view first_bytes);
std::shared_ptr<RowFormat> make_text_format(const ReadOptions& options, ColumnRequests columns);
/// For the records of the WET file `name`. Throws DataError for an unknown column.
std::shared_ptr<RowFormat> make_wet_format(ColumnRequests columns, std::string_view name);

/// For svmlight and tag files, whose rows are lists of items such as "3:0.5". `first_bytes` is the
/// start of the file `name`. Throws DataError.
std::shared_ptr<RowFormat> make_item_format(const ReadOptions& options, ColumnRequests columns,
                                            std::string_view first_bytes, std::string_view name);

struct CsvHeader {
  std::shared_ptr<RowFormat> format;
  /// The size in bytes of the header and everything above it.
  std::size_t size;
  std::size_t title_row_count = 0;
};
inline constexpr std::size_t kMaxCsvHeaderSize = std::size_t{16} << 20;
/// Finds the header in `first_bytes`, which is up to kMaxCsvHeaderSize bytes of the file `name`.
/// Throws DataError.
CsvHeader read_csv_header(const ReadOptions& options, ColumnRequests columns,
                          std::string_view first_bytes, std::string_view name);

/// Throws DataError if the first lines of the file `name` end with CR alone.
void check_no_lone_cr(std::string_view first_bytes, std::string_view name);

/// The error message for a row or header that is not UTF-8.
inline constexpr const char* kInvalidUtf8Message =
    "invalid UTF-8; convert the file to UTF-8, or set `encoding`";

/// Returns `text` as a cell in the format that `column` requests.
std::string_view make_text_cell(const ColumnRequest& column, std::string_view text,
                                StringArena& arena);

/// Returns the error message for a row or table that lacks `column`. `kind` is the format's word
/// for a column, such as "column" or "key".
std::string describe_missing_column(std::string_view kind, const ColumnRequest& column,
                                    std::span<const std::string_view> available_names);
/// Returns the error message for a text column whose value is not a string. `kind` is as in
/// `describe_missing_column`, and `actual_value` describes the value.
std::string describe_not_text(std::string_view kind, std::string_view column,
                              std::string_view actual_value);

/// How a long text row is split into fragments.
struct FragmentPolicy {
  /// Returns an offset at or shortly after `min_offset` where `text` may be split. If unset, rows
  /// are never split.
  std::function<std::optional<std::size_t>(std::string_view text, std::size_t min_offset)>
      find_split_offset;
  /// Whether BlockReader concatenates the fragments of a row before it returns a block. Blocks then
  /// hold whole rows, but the boundaries between rows at which blocks end do not depend on this
  /// option.
  bool rejoins_fragments = false;
};

/// Splits a stream into blocks of about 512 KiB, at offsets that depend only on its content.
class BlockReader {
 public:
  static constexpr std::size_t kBlockSize = std::size_t{512} << 10;
  /// The maximum size of a row that is held in memory in one piece.
  static constexpr std::size_t kMaxRowSize = std::size_t{1} << 30;
  /// Thrown for a row above kMaxRowSize.
  struct RowTooLong : std::length_error {
    using std::length_error::length_error;
  };

  BlockReader(std::unique_ptr<ByteStream> stream, std::shared_ptr<const RowFormat> format,
              FragmentPolicy fragment_policy = {})
      : stream_(std::move(stream)),
        format_(std::move(format)),
        fragment_policy_(std::move(fragment_policy)) {}

  /// Reads the next block into `block`. Returns false at the end of the stream.
  bool next(Block& block);
  /// Returns the total size of the blocks read so far.
  [[nodiscard]] std::uint64_t get_offset() const { return offset_; }
  /// Returns true if the last block that was read ends in the middle of a row.
  [[nodiscard]] bool is_inside_row() const { return is_inside_row_; }

 private:
  void read_fragment(Block& block);
  void check_row_size(const Block& block) const;
  [[nodiscard]] std::size_t find_fragment_end(std::string_view bytes) const;

  // Null after the end of the stream.
  std::unique_ptr<ByteStream> stream_;
  std::shared_ptr<const RowFormat> format_;
  FragmentPolicy fragment_policy_;
  // Bytes that were read past the end of the previous block.
  Buffer<char> unconsumed_bytes_;
  std::uint64_t offset_ = 0;
  bool is_inside_row_ = false;
};

}  // namespace tokenmill
