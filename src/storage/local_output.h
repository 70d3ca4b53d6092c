#pragma once

#include <memory>
#include <string>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// Creates `directory` and its parents, and syncs them so that they survive a power failure.
void create_durable_directories(const std::string& directory);

/// Implements `Storage::create` for local files.
std::unique_ptr<OutputFile> create_local_file(const std::string& path);

}  // namespace tokenmill
