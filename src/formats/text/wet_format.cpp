#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/names.h"
#include "formats/row_format.h"
#include "text/lines.h"
#include "text/numbers.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr auto kNotFound = std::string_view::npos;
constexpr EnumNames<4> kColumnNames{"text", "url", "id", "date"};
// The WARC header that provides each of kColumnNames. "text" is the record's content instead.
constexpr EnumNames<4> kColumnHeaders{"", "WARC-Target-URI", "WARC-Record-ID", "WARC-Date"};

bool equals_ignoring_case(std::string_view first, std::string_view second) {
  return std::ranges::equal(first, second, [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  });
}

// A WARC record: a version line, headers, an empty line, Content-Length bytes, and two newlines.
struct WarcRecord {
  /// Returns the value of the header `name`, or a null view if it is absent.
  [[nodiscard]] std::string_view find_header(std::string_view name) const {
    std::string_view value;
    for_each_line(headers, [&](std::string_view line, std::uint64_t) {
      if (line.find(':') == name.size() && equals_ignoring_case(line.substr(0, name.size()), name))
        value = trim_blanks(strip_trailing_cr(line.substr(name.size() + 1)));
    });
    return value;
  }

  std::string_view headers;
  std::string_view content;
  /// The size in bytes, including trailing newlines, or 0 if the record is incomplete.
  std::size_t size = 0;
  /// If not null, the error message for a record that is malformed, rather than only incomplete.
  const char* error = nullptr;
};

// Returns the offset after the empty line that ends the headers.
std::size_t find_headers_end(std::string_view bytes) {
  for (std::size_t begin = 0, end = 0; (end = bytes.find('\n', begin)) != kNotFound;
       begin = end + 1) {
    if (strip_trailing_cr(bytes.substr(begin, end - begin)).empty()) return end + 1;
  }
  return kNotFound;
}

// Reads the record that `bytes` start with. A file's last record may lack its trailing newlines.
WarcRecord read_record(std::string_view bytes, bool is_end_of_file) {
  constexpr std::string_view kVersionPrefix = "WARC/";
  constexpr std::string_view kTrailer = "\r\n\r\n";
  if (!kVersionPrefix.starts_with(bytes.substr(0, kVersionPrefix.size())))
    return {.error = "expected a record that starts with WARC/; check the file's format"};
  const std::size_t headers_end = find_headers_end(bytes);
  if (headers_end == kNotFound) return {};
  WarcRecord record{.headers = bytes.substr(0, headers_end)};
  const auto length = parse_number<std::uint64_t>(record.find_header("Content-Length"));
  if (!length) return {.error = "the record has no valid Content-Length; fetch the file again"};
  if (*length > bytes.size() - headers_end) return {};
  record.content = bytes.substr(headers_end, *length);
  const std::size_t content_end = headers_end + *length;
  const std::string_view trailer = bytes.substr(content_end, kTrailer.size());
  if (trailer.size() < kTrailer.size() && !is_end_of_file) return {};
  if (!kTrailer.starts_with(trailer) && !trailer.starts_with("\n\n") && trailer != "\n")
    return {.error = "the record does not end where its Content-Length says; fetch the file again"};
  record.size = content_end + std::min(trailer.find_first_not_of(kTrailer), trailer.size());
  return record;
}

std::size_t skip_newlines(std::string_view bytes, std::size_t offset) {
  return std::min(bytes.find_first_not_of("\r\n", offset), bytes.size());
}

class WetFormat final : public RowFormat {
 public:
  WetFormat(ColumnRequests columns, std::string_view name) : columns_(std::move(columns)) {
    for (const ColumnRequest& column : columns_) {
      column_indices_.push_back(std::ranges::find(kColumnNames, column.name) -
                                kColumnNames.begin());
      if (column_indices_.back() == kColumnNames.size() && !column.is_optional)
        throw DataError(
            fmt::format("{}: {}", name, describe_missing_column("column", column, kColumnNames)));
    }
  }

  [[nodiscard]] std::size_t find_complete_rows_end(std::string_view bytes) const override {
    for (std::size_t end = 0;;) {
      const std::size_t begin = skip_newlines(bytes, end);
      const WarcRecord record = read_record(bytes.substr(begin), /*is_end_of_file=*/false);
      // `parse` reports the error, with its line.
      if (record.error != nullptr) return bytes.size();
      if (record.size == 0) return end;
      end = begin + record.size;
    }
  }
  [[nodiscard]] std::string_view get_long_row_hint() const override {
    return "its Content-Length may be wrong";
  }

  void parse(const Block& block, RowBatch& rows) const override {
    rows.reset(columns_.size(), block.fragment_flags);
    for (std::string_view bytes = block.bytes.view();;) {
      const auto consume = [&](std::size_t size) {
        rows.newline_count += count_newlines(bytes.substr(0, size));
        bytes.remove_prefix(size);
      };
      consume(skip_newlines(bytes, 0));
      if (bytes.empty()) return;
      const WarcRecord record = read_record(bytes, /*is_end_of_file=*/true);
      if (std::string cause = describe_fatal_error(record); !cause.empty())
        return rows.reject_row(
            {.line = rows.newline_count, .cause = std::move(cause), .is_fatal = true});
      if (record.find_header("WARC-Type") == "conversion") add_row(record, rows);
      consume(record.size);
    }
  }

 private:
  static std::string describe_fatal_error(const WarcRecord& record) {
    if (record.error != nullptr) return record.error;
    if (record.size == 0) return "the record is truncated; fetch the file again";
    const std::string_view type = record.find_header("WARC-Type");
    if (type == "conversion" || type == "warcinfo") return {};
    return fmt::format(
        "this WARC record has the type {}, and no extracted text; use the crawl's WET files, or "
        "extract the text from the HTML first",
        quote(type));
  }

  void add_row(const WarcRecord& record, RowBatch& rows) const {
    const auto reject = [&](std::string message) {
      rows.reject_row({rows.newline_count, std::move(message),
                       std::string(record.headers).append(record.content)});
    };
    const std::string_view content_type = record.find_header("Content-Type");
    if (!content_type.empty() && !equals_ignoring_case(content_type.substr(0, 10), "text/plain"))
      return reject(
          fmt::format("the record's Content-Type is {}, not text/plain; extract its "
                      "text, or set `on_error=skip`",
                      quote(content_type)));
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const ColumnRequest& column = columns_[index];
      const std::string_view value = get_value(record, column_indices_[index]);
      if (is_null(value) && !column.is_optional)
        return reject(fmt::format("the record has no {}; set `optional=true` on the field",
                                  kColumnHeaders.at(column_indices_[index])));
      if (utf8::find_invalid(value)) return reject("invalid UTF-8; set `on_error=skip`");
      rows.columns[index].push_back(is_null(value) ? value
                                                   : make_text_cell(column, value, rows.arena));
    }
    rows.start_lines.push_back(rows.newline_count);
  }

  static std::string_view get_value(const WarcRecord& record, std::size_t column_index) {
    if (column_index == 0) return record.content;
    if (column_index == kColumnNames.size()) return {};
    const std::string_view value = record.find_header(kColumnHeaders[column_index]);
    // WARC 1.0's grammar puts every URI in angle brackets, though most writers do so only for ids.
    const bool is_bracketed_url =
        kColumnNames[column_index] == "url" && value.starts_with('<') && value.ends_with('>');
    return is_bracketed_url ? value.substr(1, value.size() - 2) : value;
  }

  ColumnRequests columns_;
  // For each of `columns_`, its index in kColumnNames, or `kColumnNames.size()` for an unknown
  // optional column.
  std::vector<std::size_t> column_indices_;
};

}  // namespace

std::shared_ptr<RowFormat> make_wet_format(ColumnRequests columns, std::string_view name) {
  return std::make_shared<WetFormat>(std::move(columns), name);
}

}  // namespace tokenmill
