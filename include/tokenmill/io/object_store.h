#pragma once

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// Access to the files at URLs. The host program implements this interface with its own clients and
/// retries. Any thread may call the methods. Failures throw FileError.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  /// `get_status`, `list` and `remove` behave as in Storage, except that listing a missing
  /// directory returns no entries.
  virtual std::optional<FileStatus> get_status(const std::string& url) = 0;
  virtual DirectoryListing list(const std::string& url) = 0;
  virtual void remove(const std::string& url) = 0;
  /// Fills `out` with the bytes at `offset`, or throws.
  virtual void read(const std::string& url, std::uint64_t offset, std::span<char> out) = 0;
  /// Like `read`, but reads the content whose `FileStatus::version` is `version`, even if the file
  /// has changed since. Returns false if the store cannot address that content.
  virtual bool read_version(const std::string& /*url*/, const std::string& /*version*/,
                            std::uint64_t /*offset*/, std::span<char> /*out*/) {
    return false;
  }
  /// Uploads the file at `local_path` to `url` atomically.
  virtual void put(const std::string& url, const std::string& local_path) = 0;
};

/// Registers `store` to handle the URLs that are passed to `get_default_storage()`. `store` must
/// remain valid until the program exits.
void set_object_store(ObjectStore& store);

/// While a RevisionScope exists, an ObjectStore resolves each branch of a versioned repository to a
/// commit only once, so that a job reads a single commit. The stored result is called a pin. Pins
/// are process-wide, and are cleared when the last RevisionScope is destroyed. Thread-safe.
class RevisionScope {
 public:
  /// Maps a branch's URL to its commit hash. An empty string instead of a hash marks a URL that the
  /// job writes to. That URL and the URLs below it are not pinned, so reads there see the latest
  /// commit.
  using Pins = std::map<std::string, std::string>;

  /// Replaces the process's pinned commits with `pins`, and keeps the entries that mark written
  /// URLs. On a cluster, each worker passes the result of `get_pins` in the driver process.
  explicit RevisionScope(Pins pins = {});
  RevisionScope(const RevisionScope&) = delete;
  RevisionScope& operator=(const RevisionScope&) = delete;
  ~RevisionScope();

  static Pins get_pins();
  /// Pins `url` to `commit`. Does nothing if no RevisionScope exists, or if `url` already has a
  /// pin.
  static void add_pin(const std::string& url, const std::string& commit);
};

}  // namespace tokenmill
