#include "storage/streams.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/compression.h"
#include "storage/transcoding.h"
#include "text/byte_order_mark.h"
#include "text/lines.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::size_t kStreamPageSize = std::size_t{64} << 10;
// The size of a tar header, which covers every signature that `check_not_container` tests.
constexpr std::size_t kSignatureSampleSize = 512;

// Yields `prefix`, which was read ahead, and then the rest of `source`.
class PrefixedStream final : public ByteStream {
 public:
  PrefixedStream(std::string prefix, std::unique_ptr<ByteStream> source)
      : prefix_(std::move(prefix)), source_(std::move(source)) {}

  std::size_t read(std::span<char> out) override {
    const std::size_t copied_size = prefix_.copy(out.data(), out.size(), prefix_offset_);
    prefix_offset_ += copied_size;
    return copied_size + source_->read(out.subspan(copied_size));
  }

 private:
  std::string prefix_;
  std::size_t prefix_offset_ = 0;
  std::unique_ptr<ByteStream> source_;
};

// Yields the first `size` bytes of `source`, and then the rest of the line that contains the last
// of those bytes.
class LineBoundedStream final : public ByteStream {
 public:
  LineBoundedStream(std::unique_ptr<ByteStream> source, std::uint64_t size)
      : source_(std::move(source)), remaining_bytes_(size) {}

  std::size_t read(std::span<char> out) override {
    if (remaining_bytes_ == 0) return 0;
    const std::string_view bytes(out.data(), source_->read(out));
    const std::size_t newline_offset = bytes.find('\n', remaining_bytes_ - 1);
    if (newline_offset == std::string_view::npos) {
      remaining_bytes_ -= std::min<std::uint64_t>(remaining_bytes_ - 1, bytes.size());
      return bytes.size();
    }
    remaining_bytes_ = 0;
    return newline_offset + 1;
  }

 private:
  std::unique_ptr<ByteStream> source_;
  std::uint64_t remaining_bytes_;
};

class CrlfToLfStream final : public ByteStream {
 public:
  explicit CrlfToLfStream(std::unique_ptr<ByteStream> source) : source_(std::move(source)) {}

  std::size_t read(std::span<char> out) override {
    std::size_t filled_size = 0;
    while (filled_size < out.size()) {
      char* begin = &out[filled_size];
      char* end = begin;
      if (lookahead_) *end++ = *lookahead_;
      lookahead_.reset();
      end += source_->read({end, out.data() + out.size()});
      if (end == begin) break;
      // A final CR may start a CRLF, so read one byte ahead.
      if (char next_byte = 0; end[-1] == '\r' && source_->read({&next_byte, 1}) == 1)
        lookahead_ = next_byte;
      filled_size = remove_cr_before_lf(begin, end) - out.data();
    }
    return filled_size;
  }

 private:
  char* remove_cr_before_lf(char* begin, const char* end) const {
    const std::string_view bytes(begin, end);
    std::size_t cr_offset = bytes.find('\r');
    char* out = begin + std::min(cr_offset, bytes.size());
    while (cr_offset < bytes.size()) {
      const std::size_t next_cr_offset = std::min(bytes.find('\r', cr_offset + 1), bytes.size());
      const bool ends_line =
          (cr_offset + 1 < bytes.size() ? bytes[cr_offset + 1] : lookahead_) == '\n';
      const std::string_view segment =
          bytes.substr(cr_offset, next_cr_offset - cr_offset).substr(ends_line ? 1 : 0);
      std::char_traits<char>::move(out, segment.data(), segment.size());
      out += segment.size();
      cr_offset = next_cr_offset;
    }
    return out;
  }

  std::unique_ptr<ByteStream> source_;
  std::optional<char> lookahead_;
};

// Throws DataError if `first_bytes` identify an archive or another binary format that cannot be
// read as text.
void check_not_container(std::string_view first_bytes, const std::string& path) {
  constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"\x04\x22\x4D\x18", "an LZ4 file; unpack it, or use gzip, zstd, xz or bzip2"},
       {"7z\xBC\xAF\x27\x1C", "a 7z archive; unpack it"},
       {"PK\x03\x04", "a zip file or a workbook; unpack it, or save it as CSV"},
       {"PAR1\x15", "a Parquet file; pass it by path, uncompressed, and set `format=parquet`"},
       {"ARROW1", "an Arrow file; pass it by path, uncompressed, and set `format=arrow`"}});
  for (const auto& [signature, description] : kSignatures) {
    if (first_bytes.starts_with(signature))
      throw DataError(fmt::format("{}: this is {}", get_display_name(path), description));
  }
  // A tar header starts with a null-padded name of 100 bytes, and has "ustar" at offset 257.
  if (first_bytes.size() > 262 && first_bytes.substr(257, 5) == "ustar" && first_bytes[99] == 0)
    throw DataError(fmt::format("{}: this is a tar archive; unpack it", get_display_name(path)));
}

// Returns the size of the byte order mark, or 0 if there is none.
std::size_t skip_byte_order_mark(std::unique_ptr<ByteStream>& stream, const std::string& path) {
  std::string first_bytes = peek(stream, kSignatureSampleSize);
  check_not_container(first_bytes, path);
  std::size_t bom_size = 0;
  try {
    bom_size = get_byte_order_mark_size(first_bytes, get_display_name(path));
  } catch (const DataError& error) {
    throw DataError(fmt::format("{}, or set `encoding`", error.what()));
  }
  return stream->read({first_bytes.data(), bom_size});
}

}  // namespace

std::string peek(std::unique_ptr<ByteStream>& stream, std::size_t size) {
  std::string first_bytes;
  for (std::size_t filled_size = 0; filled_size == first_bytes.size() && filled_size < size;) {
    first_bytes.resize(std::min(size, (2 * filled_size) + kStreamPageSize));
    filled_size += stream->read(std::span(first_bytes).subspan(filled_size));
    if (filled_size < first_bytes.size()) size = filled_size;
    first_bytes.resize(filled_size);
  }
  stream = std::make_unique<PrefixedStream>(first_bytes, std::move(stream));
  return first_bytes;
}

std::unique_ptr<ByteStream> decode_text_stream(std::unique_ptr<ByteStream> file,
                                               const std::string& path,
                                               const std::optional<std::string>& encoding) {
  // A download may have been compressed a second time in transit.
  for (int layer = 0; layer < 2; ++layer) {
    if (const std::string first_bytes = peek(file, kCompressionSignatureSize);
        is_compressed(first_bytes))
      file = decompress_stream(std::move(file), first_bytes, get_display_name(path));
  }
  if (encoding) {
    check_not_container(peek(file, kSignatureSampleSize), path);
    file = transcode_to_utf8(std::move(file), *encoding, get_display_name(path));
  }
  skip_byte_order_mark(file, path);
  return file;
}

std::unique_ptr<ByteStream> open_lines(Storage& storage, const std::string& path,
                                       std::uint64_t begin, std::uint64_t end) {
  if (begin == 0) {
    auto stream = storage.open(path, 0);
    const std::size_t bom_size = skip_byte_order_mark(stream, path);
    return std::make_unique<LineBoundedStream>(
        std::move(stream), std::max<std::uint64_t>(end, bom_size + 1) - bom_size);
  }
  // Skip to the first line that starts at or after `begin`. The preceding byte shows whether a line
  // starts exactly at `begin`.
  std::uint64_t offset = begin - 1;
  auto stream = storage.open(path, offset);
  std::string page(kStreamPageSize, 0);
  for (bool has_newline = false; !has_newline && offset < end && !page.empty();) {
    page.resize(stream->read(page));
    const std::size_t newline_offset = page.find('\n');
    has_newline = newline_offset != std::string::npos;
    offset += has_newline ? newline_offset + 1 : page.size();
    if (has_newline) page.erase(0, newline_offset + 1);
  }
  return std::make_unique<LineBoundedStream>(
      std::make_unique<PrefixedStream>(page, std::move(stream)), end - std::min(offset, end));
}

std::unique_ptr<ByteStream> convert_crlf_to_lf(std::unique_ptr<ByteStream> source) {
  return std::make_unique<CrlfToLfStream>(std::move(source));
}

std::uint64_t count_lines(Storage& storage, const std::string& path, std::uint64_t begin,
                          std::uint64_t end) {
  if (begin == end) return 0;
  const auto stream = open_lines(storage, path, begin, end);
  std::vector<char> page(kStreamPageSize);
  std::uint64_t line_count = 0;
  while (const std::size_t size = stream->read(page)) {
    check_cancelled();
    line_count += count_newlines({page.data(), size});
  }
  return line_count;
}

}  // namespace tokenmill
