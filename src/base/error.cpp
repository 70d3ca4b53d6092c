#include "tokenmill/base/error.h"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>

namespace tokenmill {
namespace {

std::string_view get_errno_remedy(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
      return "; free disk space, and run again";
    case EFBIG:
      return "; raise the file size limit, or use another disk";
    case EROFS:
      return "; choose a writable location";
    case EACCES:
    case EPERM:
      return "; check the permissions of the file and its directory";
    case EMFILE:
      return "; raise ulimit -n";
    default:
      return "";
  }
}

}  // namespace

FileError::FileError(std::string_view path, std::string_view action, int code)
    : Error(fmt::format("{}: cannot {}: {}{}", path, action, std::generic_category().message(code),
                        get_errno_remedy(code))),
      code_(code) {}

std::string quote(std::string_view text) {
  constexpr std::size_t kMaxLength = 60;
  return fmt::format("{:?}{}", text.substr(0, kMaxLength), text.size() > kMaxLength ? "..." : "");
}

}  // namespace tokenmill
