#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// Returns true if `encoding` is a name of UTF-8, which needs no conversion.
bool is_utf8_name(std::string_view encoding);

/// Returns the content of `source`, the file `name`, converted from `encoding` to UTF-8. Throws
/// UsageError if iconv lacks the encoding. Reading throws DataError, with the line, at an invalid
/// sequence.
std::unique_ptr<ByteStream> transcode_to_utf8(std::unique_ptr<ByteStream> source,
                                              const std::string& encoding, std::string_view name);

}  // namespace tokenmill
