#pragma once

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// The size in bytes of a stream's first range request.
inline constexpr std::size_t kFirstRangeSize = std::size_t{128} << 10;

/// Returns the storage for URLs, which uses the registered ObjectStore.
Storage& get_url_storage();

}  // namespace tokenmill
