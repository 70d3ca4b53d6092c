#include "formats/text_checks.h"

#include <fmt/format.h>

#include <algorithm>

#include "json/json_scan.h"
#include "storage/streams.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr auto kNotFound = std::string_view::npos;
// The first sample is small, because it suffices for nearly every text file and a corpus may have
// millions of files.
constexpr std::size_t kFirstSampleSize = 512;
constexpr std::size_t kFullSampleSize = std::size_t{4} << 20;

bool starts_like_json(std::string first_bytes) {
  std::erase_if(first_bytes, [](unsigned char c) { return c <= ' '; });
  return first_bytes.starts_with("{\"") || first_bytes.starts_with("[{\"");
}

// A text document may merely begin with some JSON. `sample` counts as JSON rows only if a second
// object follows the first value, if it is one list with nothing after it, if it is one object that
// contains "text" in quotes, or if its first value is longer than kFullSampleSize.
bool holds_json_rows(std::string_view sample) {
  const std::size_t begin = sample.find_first_not_of(json_scan::kWhitespace);
  const std::size_t end = json_scan::find_value_end(sample, begin);
  if (end == json_scan::kUnterminated) return sample.size() == kFullSampleSize;
  const std::size_t next = sample.find_first_not_of(json_scan::kWhitespace, end);
  if (next != kNotFound) return sample[next] == '{';
  return sample[begin] == '[' || sample.contains("\"text\"");
}

void check_not_structured(std::unique_ptr<ByteStream>& text, const InputFile& file) {
  const std::string first_bytes = peek(text, kFirstSampleSize);
  if (first_bytes.starts_with("WARC/") && first_bytes.contains("\nWARC-"))
    throw UsageError(fmt::format(
        "{}: this is a WARC file; set `format=wet` if it has Common Crawl's extracted text, and "
        "extract the text from a WARC of HTML first",
        get_display_name(file.path)));
  if (starts_like_json(first_bytes) &&
      (file.is_format_unknown || holds_json_rows(peek(text, kFullSampleSize))))
    throw UsageError(
        fmt::format("{}: this looks like JSON; set `format=jsonl`, `format=json` or `format=text`",
                    get_display_name(file.path)));
}

bool needs_line_feeds(const ReadOptions& options) {
  if (options.keep_crlf || options.keep_newlines) return false;
  return options.split == TextSplit::kLine || options.split == TextSplit::kParagraph ||
         options.separator.value_or("").contains('\n');
}

// An editor may have added one LF at the very end.
bool has_inner_line_feed(std::string_view sample) {
  const std::size_t index = sample.find('\n');
  return index != kNotFound && index + 1 < sample.size();
}

void check_newlines(std::unique_ptr<ByteStream>& text, const InputFile& file) {
  std::string sample;
  for (std::size_t size = kFirstSampleSize; size <= kFullSampleSize; size *= 2) {
    sample = peek(text, size);
    if (has_inner_line_feed(sample)) return;
    if (sample.size() < size) break;
  }
  const std::size_t index = sample.find('\r');
  if (index != kNotFound && sample.find_first_not_of("\r\n", index) != kNotFound)
    throw DataError(fmt::format("{}:1: lines end with CR alone; save the file with LF or CRLF",
                                get_display_name(file.path)));
}

}  // namespace

void check_plain_text(std::unique_ptr<ByteStream>& text, const InputFile& file,
                      bool is_format_inferred) {
  if (is_format_inferred) check_not_structured(text, file);
  if (needs_line_feeds(file.options)) check_newlines(text, file);
}

}  // namespace tokenmill
