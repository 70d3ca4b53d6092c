#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// The number of leading bytes that identify a file's compression format.
inline constexpr std::size_t kCompressionSignatureSize = 10;

/// Returns true if a file that starts with `first_bytes` is gzip, zstd, xz or bzip2.
bool is_compressed(std::string_view first_bytes);

/// Returns the decompressed content of all frames of `source`, the file `name`. Reading throws
/// DataError if the data is corrupt or truncated.
std::unique_ptr<ByteStream> decompress_stream(std::unique_ptr<ByteStream> source,
                                              std::string_view first_bytes, std::string_view name);

}  // namespace tokenmill
