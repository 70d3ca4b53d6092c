#include "base/parallel.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/cpu_quota.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

template <class Body>
std::exception_ptr capture_exception(const Body& body) {
  try {
    body();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

// The state that the threads of one `run_ordered` call share.
class OrderedRun {
 public:
  OrderedRun(std::size_t slot_count, const OrderedStages& stages)
      : stages_(stages), slots_(slot_count) {}

  void run_worker(std::size_t thread_index) {
    while (const auto slot = produce()) {
      std::exception_ptr& exception = slots_[*slot].exception;
      if (!exception && is_past_grace_period()) exception = capture_exception(check_cancelled);
      if (!exception) exception = capture_exception([&] { stages_.work(*slot, thread_index); });
      finish(*slot);
    }
  }

 private:
  struct Slot {
    bool is_ready = false;
    std::exception_ptr exception;
  };

  // Cancellation is ignored at the start of a run, so that a cancelled job can still use short runs
  // to clean up.
  [[nodiscard]] bool is_past_grace_period() const {
    return std::chrono::steady_clock::now() - start_time_ > std::chrono::milliseconds(100);
  }

  // Waits for a free slot, produces the next task in it and returns its index. Returns nullopt
  // after the last task or after a failure.
  std::optional<std::size_t> produce() {
    const std::scoped_lock producer_lock(producer_mutex_);
    {
      std::unique_lock lock(mutex_);
      slot_freed_.wait(
          lock, [&] { return has_failed_ || produced_count_ - consumed_count_ < slots_.size(); });
      if (has_failed_ || is_exhausted_) return std::nullopt;
    }
    const std::size_t slot = produced_count_ % slots_.size();
    bool has_task = false;
    slots_[slot].exception = capture_exception([&] { has_task = stages_.produce(slot); });
    is_exhausted_ = !has_task;
    if (!has_task && !slots_[slot].exception) return std::nullopt;
    ++produced_count_;
    return slot;
  }

  // Marks the task in `finished_slot` as ready. Whichever thread finds that the oldest task is
  // ready consumes that task, so a thread never has to wait for the tasks that precede its own.
  void finish(std::size_t finished_slot) {
    std::unique_lock lock(mutex_);
    slots_[finished_slot].is_ready = true;
    while (slots_[consumed_count_ % slots_.size()].is_ready) {
      const std::size_t slot = consumed_count_ % slots_.size();
      slots_[slot].is_ready = false;
      lock.unlock();
      std::exception_ptr exception = slots_[slot].exception;
      if (!exception) exception = capture_exception([&] { stages_.consume(slot); });
      lock.lock();
      slot_freed_.notify_all();
      if (exception) {
        has_failed_ = true;
        std::rethrow_exception(exception);
      }
      ++consumed_count_;
    }
  }

  const OrderedStages& stages_;
  std::vector<Slot> slots_;
  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();

  std::mutex producer_mutex_;
  std::size_t produced_count_ = 0;
  bool is_exhausted_ = false;

  std::mutex mutex_;
  std::condition_variable slot_freed_;
  std::size_t consumed_count_ = 0;
  bool has_failed_ = false;
};

std::size_t count_available_cpus() {
  cpu_set_t allowed;
  const std::size_t cpu_count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                    ? CPU_COUNT(&allowed)
                                    : std::max(1U, std::thread::hardware_concurrency());
  // Cached, because every batch call, however small, resolves its thread count.
  static const std::optional<std::size_t> quota = read_cpu_quota();
  return std::min(cpu_count, quota.value_or(cpu_count));
}

// Returns the number of threads that fit in the address space limit (`ulimit -v`). Each thread
// reserves a stack, a malloc arena of 64 MiB and its buffers. If the threads exhaust the address
// space, glibc aborts the process at a thread's first use of thread-local data.
std::size_t get_max_thread_count() {
  constexpr std::size_t kAddressSpacePerThread = std::size_t{192} << 20;
  rlimit limit{.rlim_cur = RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return std::max<std::size_t>(limit.rlim_cur / kAddressSpacePerThread, 1);
}

}  // namespace

std::size_t resolve_thread_count(std::size_t requested) {
  constexpr std::size_t kMaxThreadCount = 4096;
  if (requested > kMaxThreadCount)
    throw UsageError(fmt::format("threads must be at most 4096, got {}", requested));
  if (requested == 1) return 1;
  return std::min(requested > 0 ? requested : count_available_cpus(), get_max_thread_count());
}

void run_threads(std::size_t thread_count, const std::function<void(std::size_t)>& body) {
  std::vector<std::exception_ptr> exceptions(thread_count);
  const auto run_body = [&](std::size_t index) {
    exceptions[index] = capture_exception([&] { body(index); });
  };
  {
    std::vector<std::jthread> workers;
    std::size_t index = 1;
    try {
      for (; index < thread_count; ++index)
        workers.emplace_back(bind_cancellation(run_body), index);
    } catch (const std::system_error&) {
      // The process is at its limit of threads or of address space. Results do not depend on the
      // thread count, so this thread runs the remaining indices.
      for (; index < thread_count; ++index) run_body(index);
    }
    run_body(0);
  }
  for (const auto& exception : exceptions) {
    if (exception) std::rethrow_exception(exception);
  }
}

void parallel_for(std::size_t item_count, std::size_t thread_count,
                  const std::function<std::size_t(std::size_t)>& estimate_bytes,
                  const std::function<void(std::size_t)>& body) {
  constexpr std::size_t kTaskBytes = std::size_t{64} << 10;
  std::vector<std::size_t> task_starts{0};
  for (std::size_t index = 0, task_bytes = 0; index < item_count; ++index) {
    task_bytes += estimate_bytes(index);
    if (task_bytes < kTaskBytes && index + 1 < item_count) continue;
    task_starts.push_back(index + 1);
    task_bytes = 0;
  }
  const std::size_t task_count = task_starts.size() - 1;
  thread_count = task_count <= 1 ? 1 : std::min(resolve_thread_count(thread_count), task_count);
  std::vector<std::size_t> slot_tasks(get_ordered_slot_count(thread_count));
  std::size_t next_task = 0;
  run_ordered(
      thread_count,
      {.produce = [&](std::size_t slot) { return (slot_tasks[slot] = next_task++) < task_count; },
       .work =
           [&](std::size_t slot, std::size_t) {
             for (std::size_t index = task_starts[slot_tasks[slot]];
                  index < task_starts[slot_tasks[slot] + 1]; ++index)
               body(index);
           },
       .consume = [](std::size_t) {}});
}

void run_ordered(std::size_t thread_count, const OrderedStages& stages) {
  OrderedRun run(get_ordered_slot_count(thread_count), stages);
  run_threads(thread_count, [&](std::size_t thread_index) { run.run_worker(thread_index); });
}

}  // namespace tokenmill
