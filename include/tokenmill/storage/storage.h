#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenmill/storage/random_access_file.h"

namespace tokenmill {

/// A sequential source of bytes.
class ByteStream {
 public:
  virtual ~ByteStream() = default;
  /// Fills `out` and returns the byte count, which is below `out.size()` only at the end of
  /// the stream.
  virtual std::size_t read(std::span<char> out) = 0;
};

/// A file being written. It appears at its path, complete and durable, only in `commit`.
class OutputFile {
 public:
  virtual ~OutputFile() = default;
  virtual void append(std::string_view bytes) = 0;
  /// Called after the last `append` to detect a full disk before `commit`, so that related files
  /// can all be flushed before any of them is committed.
  virtual void flush() {}
  virtual void commit() = 0;
};

struct FileStatus {
  /// kStream is anything that is neither a regular file nor a directory, such as a pipe.
  enum class Kind : std::uint8_t { kFile, kDirectory, kStream };
  Kind kind = Kind::kFile;
  std::uint64_t size = 0;
  /// An opaque string, such as a modification time, that changes whenever the content changes.
  std::string version;
  /// Equal for two paths that refer to the same file.
  std::string identity;
};

/// The entries of a directory, by name. A broken link has no status.
using DirectoryListing = std::map<std::string, std::optional<FileStatus>, std::less<>>;

/// The file operations that a job needs. There is no rename and no in-place update, because object
/// stores have neither. Thread-safe. Failures throw FileError.
class Storage {
 public:
  virtual ~Storage() = default;

  /// Returns nullopt if there is no file or directory at `path`.
  virtual std::optional<FileStatus> get_status(const std::string& path) = 0;
  virtual DirectoryListing list(const std::string& directory) = 0;
  /// Opens a stream that starts at byte `offset`.
  virtual std::unique_ptr<ByteStream> open(const std::string& path, std::uint64_t offset) = 0;
  /// Returns the entire content of the file.
  virtual SharedBytes map(const std::string& path) = 0;
  /// Opens a file that may be too large to fetch entirely.
  virtual RandomAccessFile open_random_access(const std::string& path,
                                              const FileStatus& /*status*/) {
    return RandomAccessFile(map(path));
  }
  /// Opens a new file for writing, and creates its parent directories. Concurrent writers of one
  /// `path` are allowed, and the file that is committed last replaces the others.
  virtual std::unique_ptr<OutputFile> create(const std::string& path) = 0;
  /// Removes a file or an empty directory. A missing `path` is not an error.
  virtual void remove(const std::string& path) = 0;
  /// Creates `directory` and locks it for the lifetime of the result. Returns null if another job
  /// holds the lock. Processes that each run a part of one job set `is_shared`, so that they can
  /// hold the lock together. An object store has no locks, so the call always succeeds there.
  virtual std::shared_ptr<void> lock(const std::string& directory, bool is_shared) = 0;

  void write(const std::string& path, std::string_view bytes) {
    const auto file = create(path);
    file->append(bytes);
    file->commit();
  }
};

/// Returns the local file system. The path "-" is standard input.
Storage& get_local_storage();
/// Returns a storage for both local paths and the URLs of the registered ObjectStore.
Storage& get_default_storage();

/// Returns true if `path` starts with a scheme, such as "s3://".
bool is_url(std::string_view path);
/// Returns `path` in absolute, normalized form. A URL is returned unchanged.
std::string to_absolute_path(const std::string& path);
/// An OutputFile has a temporary name that ends in ".partial" until it is committed. If `name` is
/// such a name, returns the file's final name.
std::optional<std::string_view> get_target_name(std::string_view name);
/// Removes the ".partial" files that remain from processes that were killed while writing `path`.
/// This requires listing the parent directory of `path`.
void remove_partial_files(const std::string& path);
/// Calls `body` for each index below `request_count`. Each call should make one or two requests to
/// the storage at `path`. If `path` is a URL, the calls run concurrently.
void for_each_request(std::string_view path, std::size_t request_count,
                      const std::function<void(std::size_t)>& body);

inline std::string_view get_display_name(std::string_view path) {
  return path == "-" ? "<stdin>" : path;
}

std::string join_path(std::string_view directory, std::string_view name);

}  // namespace tokenmill
