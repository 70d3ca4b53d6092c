#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "dataset/checksum_writer.h"
#include "tokenmill/dataset/array.h"
#include "tokenmill/dataset/manifest.h"
#include "tokenmill/formats/rows.h"
#include "tokenmill/storage/storage.h"
#include "tokenmill/text/index_range.h"

namespace tokenmill {

/// Appends rows to one pair of files in Megatron's indexed format: the elements in a .bin file, and
/// their index in an .idx file. The files get their names only in `commit`, so an interrupted run
/// never leaves a shard that looks complete. Not thread-safe.
class ShardWriter {
 public:
  static constexpr std::uint64_t kMaxRowLength = INT32_MAX;
  /// Thrown by `append` for a row with more than kMaxRowLength elements.
  struct RowTooLong : std::exception {};

  ShardWriter(Storage& storage, std::string directory, std::string name, Dtype dtype);
  void append(const ArrayBatch& rows, FragmentFlags fragment_flags = {});
  [[nodiscard]] std::vector<FileEntry> commit();

 private:
  void add_length(std::uint64_t length);
  template <class Value, class Compute>
  void write_column(ChecksumWriter& index, const Compute& compute) const;

  Storage& storage_;
  std::string directory_;
  std::string name_;
  Dtype dtype_;
  ChecksumWriter data_;
  // The header of the index contains the row count, so lengths are buffered until `commit`. They
  // are varints, since most are small.
  Buffer<char> lengths_;
  std::uint64_t row_count_ = 0;
  // The number of non-empty rows, which Megatron calls sequences.
  std::uint64_t sequence_count_ = 0;
  // The length so far of a row that is appended in fragments.
  std::uint64_t pending_row_length_ = 0;
};

/// Reads the .bin and .idx files of a ShardWriter without copying. Throws DataError if the two
/// files are inconsistent.
class ShardReader {
 public:
  /// `path` has no file extension.
  ShardReader(Storage& storage, const std::string& path, Dtype dtype);
  /// If `index` is not memory-mapped, trusts `row_count` and reads nothing yet.
  ShardReader(std::string path, Dtype dtype, RandomAccessFile data, RandomAccessFile index,
              std::optional<std::size_t> row_count);

  [[nodiscard]] std::size_t size() const { return row_count_; }
  /// See `Dataset::get_row`.
  [[nodiscard]] ArrayRow get_row(std::size_t row_index, IndexRange element_range) const;
  [[nodiscard]] ArrayRow get_elements(std::uint64_t element_index, std::size_t count) const;
  ArrayRow operator[](std::size_t row_index) const { return get_row(row_index, {0, SIZE_MAX}); }
  [[nodiscard]] std::size_t get_row_length(std::size_t row_index) const {
    return get_byte_range(row_index).size() / get_element_size(dtype_);
  }
  void append_row_lengths(IndexRange rows, Buffer<std::uint32_t>& out) const;
  [[nodiscard]] std::uint64_t count_elements_before(std::size_t row_index) const;
  [[nodiscard]] bool is_mapped() const { return data_.is_mapped(); }
  /// See `Dataset::fetch_rows`. `begin` and `end` are those of a RowSlice. `rows` is not empty.
  void fetch_rows(IndexRange rows, std::size_t begin, std::size_t end,
                  std::vector<std::shared_ptr<const void>>& out) const;
  /// Prefetches the index entries that `operator[]` will read.
  void prefetch(std::size_t row_index) const;
  [[nodiscard]] std::uint64_t get_element_count() const {
    return data_.size() / get_element_size(dtype_);
  }
  /// Returns the index of the row that contains `element_index`, and the element's offset in it.
  [[nodiscard]] std::pair<std::size_t, std::size_t> locate_element(
      std::uint64_t element_index) const;
  /// Throws DataError unless the rows are contiguous and cover the whole .bin file.
  void check_layout() const;

 private:
  void read_header();
  /// Return the position in the .idx file of a sequence's offset, and of a row's boundary.
  [[nodiscard]] std::uint64_t locate_offset_entry(std::size_t sequence) const;
  [[nodiscard]] std::uint64_t locate_boundary_entry(std::size_t row_index) const;
  /// Loads the uint64 at `position` in the .idx file, and downloads at most a page for it.
  [[nodiscard]] std::uint64_t fetch_entry(std::uint64_t position) const;
  /// Returns the number of sequences before a row, which may be `size()`.
  [[nodiscard]] std::size_t count_sequences_before(std::size_t row_index) const;
  /// Fetches the index entries of `rows`, and appends their owners to `out`.
  void fetch_index(IndexRange rows, std::vector<std::shared_ptr<const void>>& out) const;
  /// Returns the index of the last value that is at most `bound`, among the `count` sorted uint64
  /// values at `position` in the .idx file. The values start at 0, and are less than `limit`.
  [[nodiscard]] std::size_t find_last_at_most(std::uint64_t position, std::size_t count,
                                              std::uint64_t bound, std::uint64_t limit) const;
  /// Returns the byte range of a row in the .bin file.
  [[nodiscard]] IndexRange get_byte_range(std::size_t row_index) const;
  [[noreturn]] void fail(std::string_view reason) const;

  std::string path_;
  Dtype dtype_;
  RandomAccessFile data_;
  RandomAccessFile index_;
  // The number of non-empty rows.
  std::size_t sequence_count_ = 0;
  std::size_t row_count_ = 0;
};

}  // namespace tokenmill
