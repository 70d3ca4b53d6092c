#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tokenmill/storage/storage.h"

namespace tokenmill::exporters {

/// A Storage that publishes related files together. Committed files stay pending until `publish`,
/// so a failure leaves an earlier export intact, and even a killed process leaves no mix of new and
/// old files. To bound the number of open files, a commit calls `publish` itself once 64 files are
/// pending, or 4 for a URL; after that, the earlier export is gone. Not thread-safe.
class StagedFiles final : public Storage {
 public:
  explicit StagedFiles(Storage& storage) : storage_(storage) {}

  /// Marks `path` as a file of the earlier export, which `publish` removes or replaces.
  void schedule_removal(const std::string& path) { stale_paths_.push_back(path); }
  void publish();

  std::unique_ptr<OutputFile> create(const std::string& path) override;

  std::optional<FileStatus> get_status(const std::string& path) override {
    return storage_.get_status(path);
  }
  DirectoryListing list(const std::string& directory) override { return storage_.list(directory); }
  std::unique_ptr<ByteStream> open(const std::string& path, std::uint64_t offset) override {
    return storage_.open(path, offset);
  }
  SharedBytes map(const std::string& path) override { return storage_.map(path); }
  void remove(const std::string& path) override { storage_.remove(path); }
  std::shared_ptr<void> lock(const std::string& directory, bool is_shared) override {
    return storage_.lock(directory, is_shared);
  }

 private:
  class File;
  struct PendingFile {
    std::string path;
    std::unique_ptr<OutputFile> file;
  };

  Storage& storage_;
  std::vector<std::string> stale_paths_;
  std::vector<PendingFile> pending_files_;
};

}  // namespace tokenmill::exporters
