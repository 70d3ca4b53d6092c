#pragma once

#include <memory>
#include <vector>

#include "formats/inputs.h"
#include "formats/row_format.h"

namespace tokenmill {

/// Returns the file aligned with `primary` that holds `column`, or else `primary`.
const InputFile& find_column_file(const InputFile& primary, std::string_view column);

/// Reads parallel text files, one per column, in which line N of each file belongs to row N. The
/// caller reads the primary file, and this class reads the other, secondary files.
class AlignedFiles {
 public:
  /// Throws UsageError for a column that has no file.
  AlignedFiles(Storage& storage, const InputFile& primary, ColumnRequests columns);

  /// Appends the matching lines of the secondary files to `block`, which is from the primary file,
  /// and sets `block.parser`. Throws DataError, with both line counts, if the files differ in
  /// length.
  void append_aligned_lines(Block& block);

 private:
  struct SecondaryFile {
    const InputFile* file;
    BlockReader reader;
    Block block;
    std::size_t block_offset = 0;
  };
  /// Appends up to `max_line_count` newline-terminated lines to `out`, and returns the line count.
  static std::uint64_t take_lines(SecondaryFile& secondary, std::uint64_t max_line_count,
                                  Buffer<char>& out);
  [[noreturn]] void throw_line_count_mismatch(const InputFile& other) const;

  Storage& storage_;
  const InputFile& primary_;
  ColumnRequests columns_;
  // For each column, the index of its file. The primary file is 0.
  std::vector<std::size_t> file_indices_;
  std::vector<SecondaryFile> secondaries_;
};

}  // namespace tokenmill
