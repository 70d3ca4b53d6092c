#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tokenmill {

/// The syntax of a CSV file: RFC 4180, with LF or CRLF. A quote is special only if it is the first
/// character of a cell.
struct CsvDialect {
  struct Record {
    enum class Error : std::uint8_t { kNone, kTextAfterQuote, kOpenQuote };
    /// The raw cells, including their quotes.
    std::vector<std::string_view> cells;
    /// The raw record, including its newline.
    std::string_view text;
    Error error = Error::kNone;

    /// Returns the number of filled cells, which are those with more than spaces and tabs.
    [[nodiscard]] std::size_t count_filled_cells() const;
  };

  /// Reads the record that `bytes` start with.
  void read(std::string_view bytes, Record& record) const;
  /// Returns the end offset of the last complete record, or 0.
  [[nodiscard]] std::size_t find_complete_records_end(std::string_view bytes) const;
  /// Returns the value of a `cell` of a well-formed record. The result points into `scratch` if the
  /// cell had doubled quotes.
  [[nodiscard]] std::string_view unquote_cell(std::string_view cell, std::string& scratch) const;

  char delimiter;
  bool quoting;
  /// Whether one space after a delimiter is skipped, rather than being part of the next cell.
  bool skips_initial_space = false;
};

/// The error message for a record whose quoted cell appears to contain several rows.
inline constexpr const char* kMergedRowsMessage =
    "a quote joins lines that each look like a row; if quotes are ordinary text here, set "
    "`quoting=false`, and if this is one cell, set `multiline_cells`";

/// Returns true if `text` has only ASCII letters, digits, "_", "-" and ".", and so contains no
/// likely delimiter.
bool is_single_word(std::string_view text);

/// Returns the unquoted cells of `record`. If its quoting is not valid for a single record, quotes
/// are treated as ordinary text.
std::vector<std::string> split_cells(std::string_view record, char delimiter);

}  // namespace tokenmill
