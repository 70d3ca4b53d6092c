#pragma once

#include <functional>
#include <string>

#include "tokenmill/storage/random_access_file.h"

namespace tokenmill {

/// Returns a block of a remote file from the local disk cache, or else calls `download` and caches
/// the result. `key` identifies the content, and `size` is its expected size in bytes. Processes
/// share the cache, and the least recently used blocks are evicted when the cache exceeds
/// TOKENMILL_CACHE_SIZE MiB.
SharedBytes get_cached_block(const std::string& key, std::size_t size,
                             const std::function<SharedBytes()>& download);

}  // namespace tokenmill
