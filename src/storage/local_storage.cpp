#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "storage/file_descriptor.h"
#include "storage/local_lock.h"
#include "storage/local_output.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

bool is_pipe(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && S_ISFIFO(info.st_mode);
}

class LocalInput final : public ByteStream {
 public:
  // A blocking open of a pipe would wait for its writer, and Ctrl-C could not interrupt it.
  LocalInput(const std::string& path, std::uint64_t offset)
      : path_(path),
        can_block_(path == "-" || is_pipe(path)),
        file_(path, "open", O_RDONLY | (can_block_ ? O_NONBLOCK : 0)) {
    if (offset == 0) return;
    call_syscall(path, "seek",
                 [&] { return lseek(file_.get_fd(), static_cast<off_t>(offset), SEEK_SET); });
  }

  std::size_t read(std::span<char> out) override {
    std::size_t filled_size = 0;
    while (filled_size < out.size() && !is_at_end_) {
      if (can_block_) wait_for_bytes();
      const auto read_size = call_syscall(path_, "read", [&] {
        return ::read(file_.get_fd(), &out[filled_size], out.size() - filled_size);
      });
      is_at_end_ = read_size == 0;
      filled_size += read_size;
    }
    return filled_size;
  }

 private:
  void wait_for_bytes() const {
    constexpr int kPollTimeoutMs = 100;
    pollfd poll_request{.fd = file_.get_fd(), .events = POLLIN};
    check_cancelled();
    while (call_syscall(path_, "read", [&] { return poll(&poll_request, 1, kPollTimeoutMs); }) == 0)
      check_cancelled();
  }

  std::string path_;
  bool can_block_;
  FileDescriptor file_;
  bool is_at_end_ = false;
};

FileStatus to_file_status(const struct stat& info) {
  using Kind = FileStatus::Kind;
  FileStatus status{.kind = S_ISDIR(info.st_mode) ? Kind::kDirectory : Kind::kStream,
                    .identity = fmt::format("{}:{}", info.st_dev, info.st_ino)};
  if (S_ISREG(info.st_mode)) {
    status.kind = Kind::kFile;
    status.size = info.st_size;
    status.version = fmt::format("{}.{:09}", info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
  }
  return status;
}

class LocalStorage final : public Storage {
 public:
  std::optional<FileStatus> get_status(const std::string& path) override {
    if (path == "-") return FileStatus{.kind = FileStatus::Kind::kStream, .identity = path};
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
      throw FileError(path, "open", errno);
    }
    return to_file_status(info);
  }

  DirectoryListing list(const std::string& directory) override {
    std::error_code error;
    DirectoryListing listing;
    for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      struct stat info{};
      auto& status = listing[entry->path().filename()];
      if (stat(entry->path().c_str(), &info) == 0) status = to_file_status(info);
    }
    if (error) throw FileError(directory, "list", error.value());
    return listing;
  }

  std::unique_ptr<ByteStream> open(const std::string& path, std::uint64_t offset) override {
    return std::make_unique<LocalInput>(path, offset);
  }

  SharedBytes map(const std::string& path) override {
    const FileDescriptor file(path, "open", O_RDONLY | (is_pipe(path) ? O_NONBLOCK : 0));
    struct stat info{};
    call_syscall(path, "open", [&] { return fstat(file.get_fd(), &info); });
    if (!S_ISREG(info.st_mode))
      throw FileError(path, "read", S_ISDIR(info.st_mode) ? EISDIR : ESPIPE);
    const auto size = static_cast<std::size_t>(info.st_size);
    if (size == 0) return {};
    void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get_fd(), 0);
    if (address == MAP_FAILED && errno == ENOMEM)
      throw FileError(path +
                          ": cannot map: too many files or bytes are mapped; raise "
                          "vm.max_map_count or ulimit -v, or prepare with a larger `shard_size`",
                      ENOMEM);
    if (address == MAP_FAILED) throw FileError(path, "map", errno);
    return {{static_cast<const char*>(address), size},
            std::shared_ptr<void>(address, [size](void* mapped) { munmap(mapped, size); })};
  }

  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return create_local_file(path);
  }

  void remove(const std::string& path) override {
    if (std::remove(path.c_str()) != 0 && errno != ENOENT && errno != ENOTEMPTY)
      throw FileError(path, "remove", errno);
  }

  std::shared_ptr<void> lock(const std::string& directory, bool is_shared) override {
    create_durable_directories(directory);
    return lock_local_directory(directory, is_shared);
  }
};

}  // namespace

Storage& get_local_storage() {
  static LocalStorage storage;
  return storage;
}

}  // namespace tokenmill
