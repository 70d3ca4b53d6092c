#include "storage/git_lfs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

bool is_lfs_pointer(std::string_view content) {
  // Git LFS still accepts the version lines of its two predecessors.
  constexpr auto kVersionLines = std::to_array<std::string_view>(
      {"version https://git-lfs.github.com/spec/v1", "version https://hawser.github.com/spec/v1",
       "version http://git-media.io/v/2"});
  const std::string_view first_line = content.substr(0, content.find_first_of("\r\n"));
  return std::ranges::contains(kVersionLines, first_line) && content.contains("\noid sha256:") &&
         content.contains("\nsize ");
}

// A git-annex pointer is one line that holds a key, such as "/annex/objects/SHA256E-s31--f3a1.txt".
bool is_annex_pointer(std::string_view content) {
  return content.starts_with("/annex/objects/") && content.contains("--") &&
         content.find('\n') >= content.size() - 1;
}

}  // namespace

void check_not_lfs_pointer(std::string_view first_bytes, const std::string& path) {
  if (first_bytes.size() >= kLfsPointerSizeLimit) return;
  if (is_lfs_pointer(first_bytes))
    throw DataError(fmt::format(
        "{}: this is a Git LFS pointer, not the file's content; run 'git lfs pull' in its "
        "repository",
        path));
  if (is_annex_pointer(first_bytes))
    throw DataError(fmt::format(
        "{}: this is a git-annex pointer, not the file's content; run 'git annex get' on it",
        path));
}

}  // namespace tokenmill
