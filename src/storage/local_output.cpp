#include "storage/local_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "storage/file_descriptor.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

std::string get_parent_directory(const std::string& path) {
  return fs::absolute(path).parent_path();
}

void sync_parent_directory(const std::string& path) {
  const std::string directory = get_parent_directory(path);
  if (access(directory.c_str(), R_OK) != 0) return;  // A write-only directory cannot be opened.
  const FileDescriptor descriptor(directory, "open", O_RDONLY);
  // Some network file systems cannot sync a directory.
  call_syscall(directory, "sync",
               [&] { return fsync(descriptor.get_fd()) == 0 || errno == EINVAL ? 0 : -1; });
}

// The kernel deletes an unnamed file when its process ends, even if it is killed. Returns -1
// where such files are unsupported, as on NFS.
int open_unnamed_file(const std::string& directory) {
  if (access("/proc/self/fd", X_OK) != 0) return -1;
  return open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
}

class LocalOutput final : public OutputFile {
 public:
  explicit LocalOutput(const std::string& path)
      : path_(path), partial_path_(make_partial_path(path)), file_(open_file()) {}
  LocalOutput(const LocalOutput&) = delete;
  LocalOutput& operator=(const LocalOutput&) = delete;
  ~LocalOutput() override {
    if (partial_file_exists_) unlink(partial_path_.c_str());
  }

  void append(std::string_view bytes) override {
    constexpr std::size_t kWriteBufferSize = std::size_t{64} << 10;
    is_synced_ = false;
    if (bytes.size() < kWriteBufferSize) write_buffer_.append(std::exchange(bytes, {}));
    if (bytes.empty() && write_buffer_.size() < kWriteBufferSize) return;
    write(std::exchange(write_buffer_, {}));
    write(bytes);
  }

  void flush() override {
    if (is_synced_) return;
    write(std::exchange(write_buffer_, {}));
    // Btrfs syncs only files that are linked into a directory.
    if (!partial_file_exists_) {
      call_syscall(path_, "create", [&] {
        return linkat(AT_FDCWD, file_.get_proc_path().c_str(), AT_FDCWD, partial_path_.c_str(),
                      AT_SYMLINK_FOLLOW);
      });
      partial_file_exists_ = true;
    }
    call_syscall(path_, "write", [&] { return fdatasync(file_.get_fd()); });
    is_synced_ = true;
  }

  void commit() override {
    flush();
    call_syscall(path_, "write", [&] { return std::rename(partial_path_.c_str(), path_.c_str()); });
    partial_file_exists_ = false;
    sync_parent_directory(path_);
  }

 private:
  int open_file() {
    if (const int unnamed_fd = open_unnamed_file(get_parent_directory(path_)); unnamed_fd >= 0)
      return unnamed_fd;
    partial_file_exists_ = true;
    return call_syscall(path_, "create", [&] {
      return open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    });
  }

  void write(std::string_view bytes) {
    file_.write(path_, bytes);
    written_size_ += std::ssize(bytes);
    // Start writeback of complete blocks now, so that `commit` has little left to wait for.
    constexpr off_t kWritebackBlockSize = off_t{4} << 20;
    if (const off_t writeback_end = written_size_ / kWritebackBlockSize * kWritebackBlockSize;
        writeback_end > writeback_offset_) {
      sync_file_range(file_.get_fd(), writeback_offset_, writeback_end - writeback_offset_,
                      SYNC_FILE_RANGE_WRITE);
      writeback_offset_ = writeback_end;
    }
  }

  std::string path_;
  std::string partial_path_;
  // Whether the file currently exists at `partial_path_`.
  bool partial_file_exists_ = false;
  bool is_synced_ = false;
  FileDescriptor file_;
  std::string write_buffer_;
  off_t written_size_ = 0;
  off_t writeback_offset_ = 0;
};

}  // namespace

void create_durable_directories(const std::string& directory) {
  fs::path prefix;
  for (const fs::path& component : fs::path(directory)) {
    prefix /= component;
    if (std::error_code ignored; fs::is_directory(prefix, ignored)) continue;
    std::error_code error;
    fs::create_directory(prefix, error);
    if (error)
      throw FileError(directory, "create the directory",
                      error.value() == EEXIST ? ENOTDIR : error.value());
    sync_parent_directory(prefix);
  }
}

std::unique_ptr<OutputFile> create_local_file(const std::string& path) {
  // The rename in `commit` would replace a pipe or a device with a regular file.
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode))
    throw FileError(path + ": this is not a file; use the path of a regular file",
                    S_ISDIR(info.st_mode) ? EISDIR : EINVAL);
  create_durable_directories(fs::path(path).parent_path());
  return std::make_unique<LocalOutput>(path);
}

}  // namespace tokenmill
