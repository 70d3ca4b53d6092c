#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace tokenmill {

/// The file that is locked. It stays in the directory after a shared lock is released.
inline constexpr std::string_view kLockFileName = ".tokenmill.lock";

/// Implements `Storage::lock` for an existing directory on this machine or a network file system.
/// Returns a handle that holds the lock, or null if another job holds a conflicting lock.
std::shared_ptr<void> lock_local_directory(const std::string& directory, bool is_shared);

}  // namespace tokenmill
