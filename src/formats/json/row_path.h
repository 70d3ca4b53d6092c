#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// Returns a stream of the list at the key `row_path` of each JSON object in `source`, the file
/// `name`. Outside the lists only newlines remain, so rows keep their line numbers. Memory does not
/// grow with the document. Reading throws DataError if an object is truncated, or lacks such a
/// list.
std::unique_ptr<ByteStream> select_row_path(std::unique_ptr<ByteStream> source,
                                            std::string row_path, std::string_view name);

}  // namespace tokenmill
