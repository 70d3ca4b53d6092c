#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tokenmill {

/// Returns the subdirectory `name` of the user's cache, or nullopt if the cache has no location or
/// is disabled.
std::optional<std::string> get_cache_directory(std::string_view name);

/// Creates `directory` with owner-only access, since cached data may be private. Errors are ignored
/// here, and are reported when the directory is next used.
void create_private_directory(const std::string& directory);

/// Among the files whose names contain `extension`, removes the oldest until the rest total at most
/// `max_bytes`.
void evict_oldest_files(const std::string& directory, std::string_view extension,
                        std::uint64_t max_bytes);

}  // namespace tokenmill
