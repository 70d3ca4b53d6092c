#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tokenmill {

/// Every Git LFS pointer is shorter than this many bytes.
inline constexpr std::size_t kLfsPointerSizeLimit = 1024;

/// Throws DataError if the file at `path` is the pointer that Git LFS or git-annex checks out in
/// place of content that was not downloaded. `first_bytes` is the whole file, or at least its first
/// kLfsPointerSizeLimit bytes.
void check_not_lfs_pointer(std::string_view first_bytes, const std::string& path);

}  // namespace tokenmill
