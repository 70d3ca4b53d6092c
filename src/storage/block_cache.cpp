#include "storage/block_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/checksum.h"
#include "storage/cache_directory.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {
namespace {

std::uint64_t get_block_cache_limit() {
  const char* environment_value = std::getenv("TOKENMILL_CACHE_SIZE");
  const std::string_view text = environment_value != nullptr ? environment_value : "10240";
  std::uint32_t mebibytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), mebibytes);
  if (error != std::errc() || end != text.end())
    throw UsageError("TOKENMILL_CACHE_SIZE is " + quote(text) + "; set it to a number of MiB");
  return std::uint64_t{mebibytes} << 20;
}

// Cache errors, such as a full disk, are ignored: they only cause another download.
std::optional<SharedBytes> find_cached_block(const std::string& path, std::size_t size) try {
  // Updating the modification time marks the block as recently used. Another process may evict the
  // block at any moment, but an existing mapping stays valid.
  if (utimensat(AT_FDCWD, path.c_str(), nullptr, 0) != 0) return std::nullopt;
  SharedBytes block = get_local_storage().map(path);
  return block.bytes.size() == size ? std::optional(std::move(block)) : std::nullopt;
} catch (const FileError&) {
  return std::nullopt;
}

// An exclusive lock on one block across threads and processes, so that only one of them downloads
// it. Each block locks one byte of an empty file. If locking fails, each caller downloads.
class BlockLock {
 public:
  BlockLock(const std::string& directory, const std::string& key)
      : fd_(open(join_path(directory, "lock").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)),
        offset_(static_cast<off_t>(std::hash<std::string>()(key) >> 2)) {}
  BlockLock(const BlockLock&) = delete;
  BlockLock& operator=(const BlockLock&) = delete;
  ~BlockLock() {
    if (fd_ < 0) return;
    // Closing would not release the lock if a forked child has inherited the descriptor.
    set_type(F_UNLCK);
    close(fd_);
  }

  // Gives up after a timeout, because a killed holder's forked child would keep the lock.
  void acquire() const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
    while (fd_ >= 0 && set_type(F_WRLCK) != 0 && errno == EAGAIN &&
           std::chrono::steady_clock::now() < deadline) {
      check_cancelled();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

 private:
  int set_type(std::int16_t type) const {
    const struct flock request{
        .l_type = type, .l_whence = SEEK_SET, .l_start = offset_, .l_len = 1};
    return fcntl(fd_, F_OFD_SETLK, &request);
  }

  int fd_;
  off_t offset_;
};

void store_cached_block(const std::string& directory, const std::string& path,
                        std::string_view block, std::uint64_t max_bytes) try {
  // Eviction lists the whole directory, so each run frees `reserved_bytes` for this process's next
  // few blocks. `added_bytes` counts the bytes stored since the last run.
  static std::atomic<std::uint64_t> added_bytes = 0;
  const std::uint64_t size = block.size();
  const std::uint64_t reserved_bytes = std::max(max_bytes / 8, size);
  if (const std::uint64_t previous_bytes = added_bytes.fetch_add(size);
      previous_bytes == 0 || previous_bytes + size > reserved_bytes) {
    added_bytes = size;
    evict_oldest_files(directory, ".block", max_bytes - std::min(max_bytes, reserved_bytes));
  }
  get_local_storage().write(path, block);
} catch (const FileError&) {
  return;
}

}  // namespace

SharedBytes get_cached_block(const std::string& key, std::size_t size,
                             const std::function<SharedBytes()>& download) {
  const auto directory = get_cache_directory("blocks");
  const std::uint64_t max_bytes = get_block_cache_limit();
  if (!directory || max_bytes == 0) return download();
  create_private_directory(*directory);
  const std::string path = join_path(*directory, Checksum::compute(key) + ".block");
  const BlockLock lock(*directory, key);
  lock.acquire();
  if (auto cached = find_cached_block(path, size)) return *std::move(cached);
  SharedBytes block = download();
  store_cached_block(*directory, path, block.bytes, max_bytes);
  // The kernel can reclaim the memory of a mapping, unlike that of `block`.
  return find_cached_block(path, size).value_or(std::move(block));
}

}  // namespace tokenmill
