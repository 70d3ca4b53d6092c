#pragma once

#include <algorithm>
#include <cerrno>
#include <map>
#include <vector>

#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill::fuzz {

/// In-memory storage. Each file is an allocation of exactly its size, so a sanitizer detects a read
/// past the end of the file. The sanitizer would miss that in a memory mapping. Not thread-safe.
class MemoryStorage final : public Storage {
 public:
  using Bytes = std::shared_ptr<const std::vector<char>>;

  std::optional<FileStatus> get_status(const std::string& path) override {
    if (const auto file = files.find(path); file != files.end())
      return FileStatus{.size = file->second->size(), .identity = path};
    if (list(path).empty()) return std::nullopt;
    return FileStatus{.kind = FileStatus::Kind::kDirectory, .identity = path};
  }
  DirectoryListing list(const std::string& directory) override {
    DirectoryListing names;
    for (const auto& [path, bytes] : files) {
      if (!path.starts_with(directory + "/")) continue;
      const std::string child = path.substr(0, path.find('/', directory.size() + 1));
      names[child.substr(directory.size() + 1)] = get_status(child);
    }
    return names;
  }
  std::unique_ptr<ByteStream> open(const std::string& path, std::uint64_t offset) override {
    auto reader = std::make_unique<Reader>();
    reader->remaining = map(path);
    reader->remaining.bytes.remove_prefix(std::min(offset, reader->remaining.bytes.size()));
    return reader;
  }
  SharedBytes map(const std::string& path) override {
    const auto file = files.find(path);
    if (file == files.end()) throw FileError(path, "open", ENOENT);
    return {{file->second->data(), file->second->size()}, file->second};
  }
  std::unique_ptr<OutputFile> create(const std::string& path) override {
    return std::make_unique<Writer>(*this, path);
  }
  void remove(const std::string& path) override { files.erase(path); }
  std::shared_ptr<void> lock(const std::string& /*directory*/, bool /*is_shared*/) override {
    return std::make_shared<int>();
  }

  std::map<std::string, Bytes> files;

 private:
  struct Reader final : ByteStream {
    std::size_t read(std::span<char> out) override {
      const std::size_t byte_count = remaining.bytes.copy(out.data(), out.size());
      remaining.bytes.remove_prefix(byte_count);
      return byte_count;
    }
    SharedBytes remaining;
  };
  struct Writer final : OutputFile {
    Writer(MemoryStorage& storage, std::string path) : storage(storage), path(std::move(path)) {}
    void append(std::string_view data) override { bytes += data; }
    void commit() override {
      storage.files[path] = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
    }
    MemoryStorage& storage;
    std::string path;
    std::string bytes;
  };
};

}  // namespace tokenmill::fuzz
