#include "loader/streaming/block_downloader.h"

#include <chrono>
#include <thread>

#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::size_t kMaxThreadCount = 96;
constexpr std::chrono::seconds kIdleTimeout{10};
constexpr std::chrono::milliseconds kCancellationCheckInterval{100};

}  // namespace

void BlockDownloader::request(const std::shared_ptr<Block>& block) {
  const std::lock_guard lock(mutex_);
  requests_.push_back(block);
  request_added_.notify_one();
  if (requests_.size() <= idle_thread_count_ || thread_count_ == kMaxThreadCount) return;
  try {
    std::thread([self = shared_from_this()] { self->run_worker(); }).detach();
    ++thread_count_;
  } catch (const std::system_error&) {
    if (thread_count_ == 0) throw;
  }
}

void BlockDownloader::wait_for(const Block& block) {
  std::unique_lock lock(mutex_);
  while (!block_finished_.wait_for(lock, kCancellationCheckInterval,
                                   [&] { return block.is_finished; })) {
    lock.unlock();
    check_cancelled();
    lock.lock();
  }
  if (block.error) std::rethrow_exception(block.error);
}

void BlockDownloader::stop() {
  const std::lock_guard lock(mutex_);
  stop_source_.request_stop();
  request_added_.notify_all();
}

void BlockDownloader::run_worker() {
  const CancellationScope scope(stop_source_.get_token());
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_thread_count_;
    request_added_.wait_for(lock, kIdleTimeout,
                            [&] { return !requests_.empty() || stop_source_.stop_requested(); });
    --idle_thread_count_;
    if (requests_.empty() || stop_source_.stop_requested()) break;
    const std::shared_ptr<Block> block = requests_.front().lock();
    requests_.pop_front();
    if (!block) continue;
    lock.unlock();
    FetchedBytes bytes;
    std::exception_ptr error;
    try {
      const RowSlice slice = block->packer->locate_block(block->items);
      for (const std::size_t array_index : block->array_indices)
        block->packer->source.dataset.fetch_rows(array_index, slice, bytes);
    } catch (const Error&) {
      error = std::current_exception();
    } catch (const std::exception&) {
      // It may hold a Python object, so it is not kept. The consumer's own read reports the cause.
      bytes.clear();
    }
    lock.lock();
    block->bytes = std::move(bytes);
    block->error = std::move(error);
    block->is_finished = true;
    block_finished_.notify_all();
  }
  --thread_count_;
}

}  // namespace tokenmill
