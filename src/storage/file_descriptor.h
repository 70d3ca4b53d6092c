#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>

#include "tokenmill/base/error.h"

namespace tokenmill {

/// Returns the result of the system call `call`, which is retried on EINTR. Throws FileError, with
/// `path` and `action`, on any other error.
template <class Call>
auto call_syscall(const std::string& path, std::string_view action, const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw FileError(path, action, errno);
  }
}

/// Owns a file descriptor. The path "-" duplicates standard input.
class FileDescriptor {
 public:
  FileDescriptor(const std::string& path, std::string_view action, int flags, mode_t mode = 0666)
      : fd_(call_syscall(path, action, [&] {
          return path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), flags | O_CLOEXEC, mode);
        })) {}
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor() { close(fd_); }
  [[nodiscard]] int get_fd() const { return fd_; }
  /// Returns a path to the open file, which works even if the file is unlinked.
  [[nodiscard]] std::string get_proc_path() const { return "/proc/self/fd/" + std::to_string(fd_); }

  /// Writes all of `bytes`. `path` is used only in error messages.
  void write(const std::string& path, std::string_view bytes) const {
    while (!bytes.empty())
      bytes.remove_prefix(
          call_syscall(path, "write", [&] { return ::write(fd_, bytes.data(), bytes.size()); }));
  }

 private:
  int fd_;
};

/// Returns a temporary path next to `path`, with a random suffix that is unique across machines.
std::string make_partial_path(const std::string& path);

}  // namespace tokenmill
