#include "storage/cache_directory.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

std::optional<std::string> get_cache_directory(std::string_view name) {
  if (const char* configured_root = std::getenv("TOKENMILL_CACHE"))
    return *configured_root != '\0' ? std::optional(join_path(configured_root, name))
                                    : std::nullopt;
  for (const auto& [variable, subdirectory] :
       {std::pair("XDG_CACHE_HOME", "tokenmill"), {"HOME", ".cache/tokenmill"}}) {
    const char* base = std::getenv(variable);
    if (base != nullptr && *base != '\0') return join_path(join_path(base, subdirectory), name);
  }
  return std::nullopt;
}

void create_private_directory(const std::string& directory) {
  if (std::error_code ignored; std::filesystem::create_directories(directory, ignored))
    std::filesystem::permissions(directory, std::filesystem::perms::owner_all, ignored);
}

void evict_oldest_files(const std::string& directory, std::string_view extension,
                        std::uint64_t max_bytes) {
  const DirectoryListing listing = get_local_storage().list(directory);
  std::vector<const DirectoryListing::value_type*> files;
  for (const auto& entry : listing) {
    if (entry.second && entry.first.contains(extension)) files.push_back(&entry);
  }
  // A local file's version is its modification time.
  std::ranges::sort(files, std::greater(),
                    [](const auto* entry) { return entry->second->version; });
  std::uint64_t total_bytes = 0;
  for (const auto* file : files) {
    total_bytes += file->second->size;
    if (total_bytes > max_bytes) get_local_storage().remove(join_path(directory, file->first));
  }
}

}  // namespace tokenmill
