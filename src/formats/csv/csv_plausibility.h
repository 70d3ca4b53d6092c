#pragma once

#include <string_view>

#include "formats/csv/csv_header.h"

/// Heuristics that detect well-formed CSV whose author probably intended another structure. The key
/// of a row is its first cell, which identifies the row.
namespace tokenmill {

/// Whether `header` is really the first data row of a table that has no header. `body` is a sample
/// of the bytes after `header`.
bool is_data_row(const HeaderRow& header, std::string_view body);

/// Whether the first column of `header` is really two columns joined by a comma. That happens when
/// a comma follows the key, and another delimiter separates the values.
bool has_joined_key_column(const HeaderRow& header, std::string_view body);

/// Whether the records of `bytes` prove that the program that wrote them uses CSV quoting: some
/// quoted cell contains an escaped quote, or contains the delimiter and no newline.
bool has_escaped_cells(const HeaderRow& header, std::string_view bytes);

/// Whether `record`, which spans lines, is more likely several rows with stray quotes in their
/// text. `block` has the records around it. `has_escapes` is `has_escaped_cells` for the file.
bool has_merged_rows(const HeaderRow& header, const CsvDialect::Record& record,
                     std::string_view block, bool has_escapes);

}  // namespace tokenmill
