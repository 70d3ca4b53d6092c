#include "storage/url_storage.h"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <future>
#include <mutex>

#include "base/process_local.h"
#include "storage/block_cache.h"
#include "storage/file_descriptor.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/io/object_store.h"

namespace tokenmill {
namespace {

std::atomic<ObjectStore*> registered_store = nullptr;

ObjectStore& get_object_store() {
  if (registered_store == nullptr)
    throw UsageError("a URL needs an ObjectStore; see set_object_store");
  return *registered_store;
}

struct PinRegistry {
  std::mutex mutex;
  std::size_t scope_count = 0;
  RevisionScope::Pins pins;
};

// Never destroyed, since a job's thread may outlive the static objects.
PinRegistry& get_pin_registry() {
  static auto* const registry = new PinRegistry;
  return *registry;
}

FileStatus get_url_file_status(const std::string& url) {
  auto status = get_object_store().get_status(url);
  if (!status || status->kind != FileStatus::Kind::kFile)
    throw FileError(url, "open", status ? EISDIR : ENOENT);
  return *std::move(status);
}

// Checks that a file still has the version that was opened. Concurrent callers share requests.
class VersionCheck {
 public:
  // Throws DataError unless a request that starts after this call finds `version`.
  void confirm(const std::string& url, const std::string& version) const {
    Requests& requests = requests_.get();
    const std::uint64_t earlier_count = requests.started_count;
    std::unique_lock lock(requests.mutex, std::defer_lock);
    while (!lock.try_lock_for(std::chrono::milliseconds(100))) check_cancelled();
    if (requests.confirmed_count > earlier_count) return;
    const std::uint64_t started_count = ++requests.started_count;
    if (get_url_file_status(url).version != version)
      throw DataError(url + ": the file has changed since it was opened; open it again");
    requests.confirmed_count = started_count;
  }

 private:
  struct Requests {
    std::timed_mutex mutex;
    std::atomic<std::uint64_t> started_count = 0;
    std::uint64_t confirmed_count = 0;
  };
  ProcessLocal<Requests> requests_;
};

// `check`, if not null, runs after a read for which `ObjectStore::read_version` returned false.
SharedBytes download_range(const std::string& url, const std::string& version, std::uint64_t offset,
                           std::size_t size, const VersionCheck* check) {
  const auto bytes = std::make_shared<Buffer<char>>();
  bytes->resize(size);
  if (size > 0 && !get_object_store().read_version(url, version, offset, *bytes)) {
    get_object_store().read(url, offset, *bytes);
    if (check != nullptr) check->confirm(url, version);
  }
  return {bytes->view(), bytes};
}

// Reads a URL in ranges of growing size. The first range is small, since many readers need only a
// header. Once ranges have the maximum size, the next range is prefetched.
class RangedInput final : public ByteStream {
 public:
  RangedInput(std::string url, std::uint64_t offset)
      : url_(std::move(url)),
        status_(get_url_file_status(url_)),
        requested_end_(std::min(offset, status_.size)) {}

  std::size_t read(std::span<char> out) override {
    std::size_t filled_size = 0;
    while (filled_size < out.size() && (!range_.bytes.empty() || take_next_range())) {
      const std::size_t copied_size =
          range_.bytes.copy(&out[filled_size], out.size() - filled_size);
      range_.bytes.remove_prefix(copied_size);
      filled_size += copied_size;
    }
    return filled_size;
  }

 private:
  static constexpr std::size_t kMaxRangeSize = std::size_t{8} << 20;

  void request_range(std::launch launch_policy) {
    const std::size_t size = std::min<std::uint64_t>(range_size_, status_.size - requested_end_);
    next_range_ = std::async(launch_policy, bind_cancellation(download_range), url_,
                             status_.version, requested_end_, size, /*check=*/nullptr);
    requested_end_ += size;
    range_size_ = std::min(range_size_ * 8, kMaxRangeSize);
  }

  bool take_next_range() {
    if (!next_range_.valid()) request_range(std::launch::deferred);
    range_ = next_range_.get();
    if (range_.bytes.size() == kMaxRangeSize) request_range(std::launch::async);
    return !range_.bytes.empty();
  }

  std::string url_;
  FileStatus status_;
  std::uint64_t requested_end_;
  std::size_t range_size_ = kFirstRangeSize;
  SharedBytes range_;
  std::future<SharedBytes> next_range_;
};

// An object appears atomically when its upload ends, so the upload is the commit. Until then the
// bytes are spooled to a local file, which a retried upload can read again. The file is unlinked,
// so it is deleted even if the process is killed.
class SpooledOutput final : public OutputFile {
 public:
  explicit SpooledOutput(std::string url)
      : url_(std::move(url)),
        spool_path_(make_partial_path(std::filesystem::temp_directory_path() / "tokenmill")),
        spool_(spool_path_, "create", O_WRONLY | O_CREAT | O_EXCL, 0600) {
    unlink(spool_path_.c_str());
  }

  void append(std::string_view bytes) override {
    constexpr std::size_t kWriteBufferSize = std::size_t{64} << 10;
    if (pending_.append(bytes).size() < kWriteBufferSize) return;
    spool_.write(spool_path_, pending_);
    pending_.clear();
  }

  void commit() override {
    spool_.write(spool_path_, std::exchange(pending_, {}));
    get_object_store().put(url_, spool_.get_proc_path());
  }

 private:
  std::string url_;
  std::string spool_path_;
  FileDescriptor spool_;
  std::string pending_;
};

class UrlStorage final : public Storage {
 public:
  std::optional<FileStatus> get_status(const std::string& url) override {
    return get_object_store().get_status(url);
  }
  DirectoryListing list(const std::string& url) override { return get_object_store().list(url); }
  void remove(const std::string& url) override { get_object_store().remove(url); }

  std::unique_ptr<ByteStream> open(const std::string& url, std::uint64_t offset) override {
    return std::make_unique<RangedInput>(url, offset);
  }
  SharedBytes map(const std::string& url) override {
    const FileStatus status = get_url_file_status(url);
    return download_range(url, status.version, 0, status.size, /*check=*/nullptr);
  }
  std::unique_ptr<OutputFile> create(const std::string& url) override {
    return std::make_unique<SpooledOutput>(url);
  }
  std::shared_ptr<void> lock(const std::string& directory, bool /*is_shared*/) override {
    // Other processes of the job also write to `directory`, so reads must see its latest commit.
    // The empty string excludes it from pinning.
    RevisionScope::add_pin(directory, "");
    return std::make_shared<bool>();
  }

  RandomAccessFile open_random_access(const std::string& url, const FileStatus& status) override {
    const auto download = [url, status, check = std::make_shared<VersionCheck>()](
                              std::uint64_t offset, std::size_t size) {
      return get_cached_block(
          fmt::format("{} {} {} {} {}", url, status.size, status.version, offset, size), size,
          [&] { return download_range(url, status.version, offset, size, check.get()); });
    };
    return {status.size, download};
  }
};

}  // namespace

void set_object_store(ObjectStore& store) { registered_store = &store; }

RevisionScope::RevisionScope(Pins pins) {
  PinRegistry& registry = get_pin_registry();
  const std::lock_guard lock(registry.mutex);
  ++registry.scope_count;
  // Keep the entries with an empty value, which mark URLs that a concurrent job may still write to.
  std::erase_if(registry.pins, [](const auto& pin) { return !pin.second.empty(); });
  registry.pins.merge(pins);
}

RevisionScope::~RevisionScope() {
  PinRegistry& registry = get_pin_registry();
  const std::lock_guard lock(registry.mutex);
  if (--registry.scope_count == 0) registry.pins.clear();
}

RevisionScope::Pins RevisionScope::get_pins() {
  PinRegistry& registry = get_pin_registry();
  const std::lock_guard lock(registry.mutex);
  return registry.pins;
}

void RevisionScope::add_pin(const std::string& url, const std::string& commit) {
  PinRegistry& registry = get_pin_registry();
  const std::lock_guard lock(registry.mutex);
  if (registry.scope_count > 0) registry.pins.emplace(url, commit);
}

Storage& get_url_storage() {
  static UrlStorage storage;
  return storage;
}

}  // namespace tokenmill
