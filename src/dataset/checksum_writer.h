#pragma once

#include <memory>
#include <string>

#include "base/checksum.h"
#include "tokenmill/dataset/manifest.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// Writes a file, and computes its size and checksum for the manifest.
class ChecksumWriter {
 public:
  ChecksumWriter(Storage& storage, const std::string& directory, std::string name)
      : file_(storage.create(join_path(directory, name))), entry_{std::move(name)} {}

  void append(std::string_view bytes) {
    checksum_.add(bytes);
    entry_.size += bytes.size();
    file_->append(bytes);
  }

  FileEntry commit() {
    file_->commit();
    entry_.checksum = checksum_.to_hex();
    return entry_;
  }

 private:
  std::unique_ptr<OutputFile> file_;
  FileEntry entry_;
  Checksum checksum_;
};

}  // namespace tokenmill
