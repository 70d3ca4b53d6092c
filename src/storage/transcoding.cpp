#include "storage/transcoding.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdint>

#include "storage/chunked_stream.h"
#include "storage/streams.h"
#include "text/lines.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

// Python's "latin-1" and "utf-16-le" are "latin1" and "utf16le" to iconv.
std::string normalize_encoding_name(std::string_view encoding) {
  std::string name;
  for (const unsigned char c : encoding) {
    if (c != '-' && c != '_') name.push_back(static_cast<char>(std::tolower(c)));
  }
  return name;
}

Converter open_converter(const std::string& encoding) {
  for (const std::string& name : {encoding, normalize_encoding_name(encoding)}) {
    // To iconv an empty name is the locale's encoding, and "//IGNORE" drops invalid bytes.
    if (name.empty() || std::isalnum(static_cast<unsigned char>(name[0])) == 0 ||
        name.contains('/'))
      continue;
    iconv_t converter = iconv_open("UTF-8", name.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) != -1) return {converter, iconv_close};
  }
  throw UsageError(fmt::format("encoding is {}, which is unknown; 'iconv --list' prints the names",
                               quote(encoding)));
}

// Returns true if `encoding` decodes `mark` as a byte order mark, which iconv drops or keeps.
bool accepts_byte_order_mark(const std::string& encoding, std::string mark) {
  std::array<char, 64> decoded{};
  char* input = mark.data();
  char* output = decoded.data();
  std::size_t input_left = mark.size();
  std::size_t output_left = decoded.size();
  if (iconv(open_converter(encoding).get(), &input, &input_left, &output, &output_left) == SIZE_MAX)
    return false;
  const std::string_view text(decoded.data(), output);
  return text.empty() || text == "\xEF\xBB\xBF";
}

// Throws DataError if the file starts with a byte order mark that contradicts `encoding`. Many
// encodings accept any bytes, so the conversion itself would not detect the mistake.
void check_byte_order_mark(std::string_view first_bytes, const std::string& encoding,
                           std::string_view name) {
  struct Mark {
    std::string_view bytes;
    std::string_view encoding;
  };
  // The mark of UTF-32LE starts with that of UTF-16LE.
  constexpr auto kMarks = std::to_array<Mark>({{{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
                                               {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
                                               {"\xFF\xFE", "UTF-16LE"},
                                               {"\xFE\xFF", "UTF-16BE"},
                                               {"\xEF\xBB\xBF", "UTF-8"}});
  for (const Mark& mark : kMarks) {
    if (!first_bytes.starts_with(mark.bytes)) continue;
    if (accepts_byte_order_mark(encoding, std::string(mark.bytes))) return;
    throw DataError(
        fmt::format("{0}:1: the file starts with the byte order mark of {1}, but encoding is {2}; "
                    "set `encoding={1}`, or move this file to a separate source",
                    name, mark.encoding, quote(encoding)));
  }
}

bool is_shift_jis_name(std::string_view encoding) {
  const std::string name = normalize_encoding_name(encoding);
  return name == "shiftjis" || name == "sjis" || name == "csshiftjis" || name == "mskanji";
}

// iconv decodes the Shift JIS bytes 0x5C and 0x7E, and no others, as U+00A5 and U+203E. Python and
// browsers decode those bytes as an ASCII backslash and tilde, and JSON escapes need the backslash.
void restore_ascii(std::string& text) {
  constexpr std::string_view kYenSign = "\xC2\xA5";
  constexpr std::string_view kOverline = "\xE2\x80\xBE";
  std::size_t size = 0;
  for (std::string_view remaining = text; !remaining.empty(); ++size) {
    if (remaining.starts_with(kYenSign)) {
      text[size] = '\\';
      remaining.remove_prefix(kYenSign.size());
    } else if (remaining.starts_with(kOverline)) {
      text[size] = '~';
      remaining.remove_prefix(kOverline.size());
    } else {
      text[size] = remaining[0];
      remaining.remove_prefix(1);
    }
  }
  text.resize(size);
}

class TranscodedStream final : public ChunkedStream {
 public:
  TranscodedStream(std::unique_ptr<ByteStream> source, std::string encoding, std::string_view name)
      : source_(std::move(source)),
        encoding_(std::move(encoding)),
        name_(name),
        converter_(open_converter(encoding_)) {}

 private:
  bool produce_chunk(std::string& chunk) override {
    // The maximum output size of one input byte, which is four characters in TSCII.
    constexpr std::size_t kMaxExpansion = 12;
    const std::size_t unconsumed_size = input_.size();
    input_.resize(unconsumed_size + kInputSize);
    const std::size_t read_size = source_->read(std::span(input_).subspan(unconsumed_size));
    const bool is_last = read_size < kInputSize;
    char* input = input_.data();
    std::size_t input_left = unconsumed_size + read_size;
    bool is_invalid = false;
    chunk.resize_and_overwrite(
        (input_left + 2) * kMaxExpansion, [&](char* output, std::size_t size) {
          std::size_t output_left = size;
          const std::size_t result =
              iconv(converter_.get(), &input, &input_left, &output, &output_left);
          // EINVAL means that the input ends inside a multibyte sequence, which the next read
          // completes.
          is_invalid = result == SIZE_MAX && (errno != EINVAL || is_last);
          // Flush the converter, which may buffer a character in case a combining accent follows.
          if (is_last) iconv(converter_.get(), nullptr, nullptr, &output, &output_left);
          return size - output_left;
        });
    if (is_shift_jis_name(encoding_)) restore_ascii(chunk);
    line_count_ += count_newlines(chunk);
    if (is_invalid)
      throw DataError(fmt::format(
          "{}:{}: the byte 0x{:02X} is not valid in the encoding {}; set "
          "`encoding` to that of the file",
          name_, line_count_ + 1, static_cast<unsigned char>(*input), quote(encoding_)));
    input_ = std::string(input, input_left);
    return !is_last;
  }

  std::unique_ptr<ByteStream> source_;
  std::string encoding_;
  std::string name_;
  Converter converter_;
  // Between chunks, the start of an incomplete sequence.
  std::string input_;
  std::uint64_t line_count_ = 0;
};

}  // namespace

bool is_utf8_name(std::string_view encoding) {
  const std::string name = normalize_encoding_name(encoding);
  return name == "utf8" || name == "utf8sig";
}

std::unique_ptr<ByteStream> transcode_to_utf8(std::unique_ptr<ByteStream> source,
                                              const std::string& encoding, std::string_view name) {
  const std::string first_bytes = peek(source, 4);
  auto stream = std::make_unique<TranscodedStream>(std::move(source), encoding, name);
  check_byte_order_mark(first_bytes, encoding, name);
  return stream;
}

}  // namespace tokenmill
