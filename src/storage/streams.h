#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// Returns up to `size` next bytes of `stream` without consuming them. Replaces `stream` with a
/// wrapper.
std::string peek(std::unique_ptr<ByteStream>& stream, std::size_t size);

/// Returns `file` as UTF-8 text: decompressed, converted from `encoding` if set, and without a byte
/// order mark. Throws DataError for a known archive or binary format.
std::unique_ptr<ByteStream> decode_text_stream(std::unique_ptr<ByteStream> file,
                                               const std::string& path,
                                               const std::optional<std::string>& encoding = {});

inline std::unique_ptr<ByteStream> open_text(Storage& storage, const std::string& path,
                                             const std::optional<std::string>& encoding = {}) {
  return decode_text_stream(storage.open(path, 0), path, encoding);
}

/// Returns a stream of the complete lines that start in the byte range [`begin`, `end`) of an
/// uncompressed file.
std::unique_ptr<ByteStream> open_lines(Storage& storage, const std::string& path,
                                       std::uint64_t begin, std::uint64_t end);

/// Returns the number of lines that `open_lines` yields, excluding a last line without a newline.
std::uint64_t count_lines(Storage& storage, const std::string& path, std::uint64_t begin,
                          std::uint64_t end);

/// Returns a stream that replaces each CRLF of `source` with LF.
std::unique_ptr<ByteStream> convert_crlf_to_lf(std::unique_ptr<ByteStream> source);

}  // namespace tokenmill
