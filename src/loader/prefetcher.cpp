#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"
#include "tokenmill/loader/loader.h"

namespace tokenmill {

// A bounded queue of batches, which a background thread builds. If the next batch is not ready, the
// consumer (the thread that calls `Prefetcher::next`) also builds batches, which costs less than a
// thread wakeup per batch.
struct Prefetcher::Queue {
  // Large enough to hide a slow read, and small enough to stay in the CPU cache.
  static constexpr std::size_t kMaxBufferedBytes = std::size_t{2} << 20;
  static constexpr std::size_t kMinDepth = 4;
  static constexpr std::size_t kMaxDepth = 64;
  static constexpr std::chrono::milliseconds kCancellationPollInterval{100};

  struct Slot {
    std::shared_ptr<const Batch> batch;
    std::exception_ptr file_error;
  };

  Queue(const EpochView& steps, std::size_t first_step)
      : steps(steps), next_step_to_take(first_step), next_step_to_build(first_step) {}

  [[nodiscard]] bool has_capacity() const {
    return next_step_to_build < steps.size() && next_step_to_build - next_step_to_take < depth;
  }
  [[nodiscard]] bool is_below_low_watermark() const {
    return next_step_to_build - next_step_to_take <= depth / 2;
  }

  // Builds the next batch with `lock` released, and stores it in `slots`. After a failure it stores
  // null, and `Prefetcher::next` then rebuilds that batch on the consumer's thread, or throws its
  // FileError. Returns null after success or a tokenmill Error. Returns any other exception, such
  // as a cancellation by Ctrl-C, because the rebuild might not throw it again.
  std::exception_ptr build_next_batch(std::unique_lock<std::mutex>& lock) {
    const std::size_t step_index = next_step_to_build++;
    lock.unlock();
    std::shared_ptr<const Batch> batch;
    std::exception_ptr unrepeatable_error;
    std::exception_ptr file_error;
    std::size_t byte_count = 1;  // Not 0, because it is a divisor below.
    try {
      batch = steps.batch(step_index);
      for (const Batch::Item& item : batch->items) byte_count += item.bytes.size();
    } catch (const FileError&) {
      file_error = std::current_exception();  // A rebuild would wait through the retries again.
    } catch (const Error&) {
      batch = nullptr;  // `Prefetcher::next` rebuilds this batch, which throws the error again.
    } catch (const std::exception&) {
      unrepeatable_error = std::current_exception();
    }
    lock.lock();
    slots[step_index % kMaxDepth] = {std::move(batch), file_error};
    depth = std::clamp(kMaxBufferedBytes / byte_count, kMinDepth, kMaxDepth);
    if (step_index == next_step_to_take) state_changed.notify_all();
    return unrepeatable_error;
  }

  void run_producer(const std::stop_token& token) {
    const CancellationScope scope(token);
    for (std::unique_lock lock(mutex);
         !token.stop_requested() && next_step_to_build < steps.size();) {
      if (has_capacity()) {
        build_next_batch(lock);
      } else {
        state_changed.wait(lock,
                           [&] { return token.stop_requested() || is_below_low_watermark(); });
      }
    }
  }

  Slot take_batch() {
    std::unique_lock lock(mutex);
    auto& slot = slots[next_step_to_take % kMaxDepth];
    while (!slot) {
      if (has_capacity()) {
        if (const auto error = build_next_batch(lock)) std::rethrow_exception(error);
      } else if (state_changed.wait_for(lock, kCancellationPollInterval) ==
                 std::cv_status::timeout) {
        lock.unlock();
        check_cancelled();
        lock.lock();
      }
    }
    ++next_step_to_take;
    if (is_below_low_watermark()) state_changed.notify_all();
    return std::exchange(slot, std::nullopt).value();
  }

  EpochView steps;
  std::mutex mutex;
  std::condition_variable state_changed;
  // A ring buffer indexed by step. A slot is nullopt until its batch has been built, and holds a
  // null pointer if the build failed.
  std::array<std::optional<Slot>, kMaxDepth> slots;
  std::size_t next_step_to_take;
  std::size_t next_step_to_build;
  // The maximum number of batches to build ahead of the consumer.
  std::size_t depth = kMinDepth;
  std::jthread thread;
};

Prefetcher::Prefetcher(EpochView steps, std::size_t first_step)
    : steps_(std::move(steps)), next_step_(first_step), owner_pid_(getpid()) {
  auto queue = std::make_unique<Queue>(steps_, first_step);
  queue->thread = std::jthread(std::bind_front(&Queue::run_producer, queue.get()));
  queue_ = queue.release();
}

Prefetcher::~Prefetcher() {
  // A forked child inherits the queue but not the background thread, so it must neither destroy the
  // queue nor join the thread.
  if (getpid() != owner_pid_) return;
  const std::unique_ptr<Queue> queue(queue_);
  const std::lock_guard lock(queue->mutex);
  queue->thread.request_stop();
  queue->state_changed.notify_all();
}

std::shared_ptr<const Batch> Prefetcher::next() {
  if (next_step_ >= steps_.size()) return nullptr;
  const auto [batch, file_error] = getpid() == owner_pid_ ? queue_->take_batch() : Queue::Slot();
  const std::size_t step_index = next_step_++;
  if (file_error) std::rethrow_exception(file_error);
  return batch ? batch : steps_.batch(step_index);
}

}  // namespace tokenmill
