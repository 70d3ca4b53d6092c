#include "tokenmill/storage/random_access_file.h"

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "base/process_local.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/base/random.h"

namespace tokenmill {

// An index of the fetched ranges of one file. It does not keep their bytes alive. Thread-safe.
class FetchedRangeIndex {
 public:
  std::optional<SharedBytes> find(std::uint64_t offset, std::size_t size) {
    const std::lock_guard lock(mutex_);
    for (auto it = ranges_.upper_bound(offset); it != ranges_.begin();) {
      const auto& [start, range] = *--it;
      if (start + max_size_ < offset + size) break;
      if (start + range.bytes.size() < offset + size) continue;
      if (auto owner = range.owner.lock())
        return SharedBytes{range.bytes.substr(offset - start, size), std::move(owner)};
    }
    return std::nullopt;
  }

  void insert(std::uint64_t offset, const SharedBytes& fetched) {
    const std::lock_guard lock(mutex_);
    if (ranges_.size() >= cleanup_threshold_) {
      std::erase_if(ranges_, [](const auto& entry) { return entry.second.owner.expired(); });
      cleanup_threshold_ = 2 * (ranges_.size() + 1);
    }
    ranges_.emplace(offset, Range{fetched.bytes, fetched.owner});
    max_size_ = std::max(max_size_, fetched.bytes.size());
  }

 private:
  struct Range {
    std::string_view bytes;
    std::weak_ptr<const void> owner;
  };

  std::mutex mutex_;
  std::multimap<std::uint64_t, Range> ranges_;
  std::size_t max_size_ = 0;
  std::size_t cleanup_threshold_ = 0;
};

namespace {

// Keeps `page` alive until 32 MiB of later pages have been retained.
void retain_page(std::shared_ptr<const void> page) {
  struct RingBuffer {
    std::mutex mutex;
    std::array<std::shared_ptr<const void>, 2048> pages;
    std::size_t next_index = 0;
  };
  // Never destroyed, since a read-ahead thread may outlive the static objects.
  static const auto* const retained = new ProcessLocal<RingBuffer>;
  RingBuffer& ring = retained->get();
  const std::lock_guard lock(ring.mutex);
  ring.pages[ring.next_index++ % ring.pages.size()].swap(page);
}

}  // namespace

struct RandomAccessFile::Remote {
  // Each thread caches its recent blocks, so no lock is needed and forking is safe.
  [[nodiscard]] const SharedBytes& get_block(std::uint64_t block_index) const {
    struct CacheSlot {
      std::uint64_t file_id = 0;
      std::uint64_t block_index = 0;
      SharedBytes bytes;
    };
    thread_local std::array<CacheSlot, 64> recent_blocks;
    CacheSlot& slot = recent_blocks[(mix_seed(file_id, 0) + block_index) % recent_blocks.size()];
    if (slot.file_id != file_id || slot.block_index != block_index) {
      const std::uint64_t offset = block_index * kBlockSize;
      slot = {file_id, block_index, download(offset, std::min(kBlockSize, file_size - offset))};
    }
    return slot.bytes;
  }

  Download download;
  std::uint64_t file_size;
  std::uint64_t file_id;
  ProcessLocal<FetchedRangeIndex> fetched_ranges;
};

RandomAccessFile::RandomAccessFile(std::uint64_t size, Download download) : size_(size) {
  // File ids start at 1, so that an unused CacheSlot matches no file.
  static std::atomic<std::uint64_t> file_count = 0;
  remote_ = std::make_shared<Remote>(std::move(download), size, ++file_count);
}

SharedBytes RandomAccessFile::read_remote(std::uint64_t offset, std::size_t size) const {
  if (size == 0) return {""};
  if (auto fetched = remote_->fetched_ranges.get().find(offset, size)) return *std::move(fetched);
  if (offset % kBlockSize + size <= kBlockSize) {
    const SharedBytes& block = remote_->get_block(offset / kBlockSize);
    return {block.bytes.substr(offset % kBlockSize, size), block.owner};
  }
  const auto joined = std::make_shared<Buffer<char>>();
  joined->prepare_append(size);
  for (std::uint64_t cursor = offset; joined->size() < size; cursor = offset + joined->size())
    joined->append(remote_->get_block(cursor / kBlockSize)
                       .bytes.substr(cursor % kBlockSize, size - joined->size()));
  return {joined->view(), joined};
}

SharedBytes RandomAccessFile::fetch(std::uint64_t offset, std::size_t size) const {
  if (!remote_ || size == 0) return read(offset, size);
  FetchedRangeIndex& index = remote_->fetched_ranges.get();
  if (auto fetched = index.find(offset, size)) return *std::move(fetched);
  SharedBytes downloaded = remote_->download(offset, size);
  index.insert(offset, downloaded);
  return downloaded;
}

SharedBytes RandomAccessFile::fetch_page(std::uint64_t offset) const {
  const std::uint64_t start = offset / kPageSize * kPageSize;
  const std::size_t size = std::min(kPageSize + kPageOverlap, size_ - start);
  const bool is_present = !remote_ || remote_->fetched_ranges.get().find(start, size);
  SharedBytes page = fetch(start, size);
  if (!is_present) retain_page(page.owner);
  page.bytes.remove_prefix(offset - start);
  return page;
}

}  // namespace tokenmill
