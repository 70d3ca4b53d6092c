#pragma once

#include <span>

#include "formats/discovery/file_discovery.h"

namespace tokenmill {

/// Throws DataError, which names both files, if two of `files` seem to hold the same rows: with and
/// without compression, in two formats, from two shardings, or as a file manager's copy. `format`
/// is the source's `format` option, which may be kAuto.
void check_no_duplicates(Storage& storage, std::span<const DiscoveredFile> files,
                         InputFormat format);

}  // namespace tokenmill
