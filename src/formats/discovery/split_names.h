#pragma once

#include "formats/discovery/file_discovery.h"

namespace tokenmill {

/// Throws DataError, which lists globs that cover each split, if the names of the discovered files
/// show a held-out (validation or test) split together with other data, as in "00.jsonl" and
/// "test.jsonl". The split names are those that the `datasets` library recognizes. `format` is the
/// source's `format` option, which may be kAuto.
void check_single_split(const Discovery& discovery, InputFormat format);

}  // namespace tokenmill
