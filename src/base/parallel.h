#pragma once

#include <cstddef>
#include <functional>

namespace tokenmill {

/// Returns `requested`, or for 0 the number of cores that this process may use. The result is lower
/// if the address space limit cannot accommodate that many threads.
std::size_t resolve_thread_count(std::size_t requested);

/// Runs `body(0)` on the calling thread and `body(1)` to `body(thread_count - 1)` on new threads,
/// then rethrows the exception of the lowest index that threw. No thread outlives the call, so a
/// forked child process can call this function too. If thread creation fails, the calling thread
/// runs the remaining indices, so one call of `body` must never wait for another to start.
void run_threads(std::size_t thread_count, const std::function<void(std::size_t)>& body);

/// A three-stage pipeline: tasks are produced and consumed in order, and processed in parallel. A
/// `slot` is an index, below `get_ordered_slot_count`, into the caller's own array of task states.
/// A slot is reused once its task is consumed.
struct OrderedStages {
  /// Fills `slot` with the next task, or returns false at the end. Calls are serialized.
  std::function<bool(std::size_t slot)> produce;
  /// Processes the task in `slot`. Calls run concurrently.
  std::function<void(std::size_t slot, std::size_t thread_index)> work;
  /// Consumes the result in `slot`. Calls are serialized, in the order of `produce`.
  std::function<void(std::size_t slot)> consume;
};

/// Returns the number of slots that `run_ordered` uses, which is enough that one slow task does not
/// stall the other threads.
constexpr std::size_t get_ordered_slot_count(std::size_t thread_count) {
  return thread_count == 1 ? 1 : 3 * thread_count;
}

/// Runs `stages` until `produce` returns false. A task's exception is rethrown when that task would
/// be consumed, so the reported exception does not depend on `thread_count`.
void run_ordered(std::size_t thread_count, const OrderedStages& stages);

/// Calls `body` for each index below `item_count`, on up to `thread_count` threads (0 means every
/// core). `estimate_bytes(index)` returns the approximate input size of that item; small inputs use
/// fewer threads.
void parallel_for(std::size_t item_count, std::size_t thread_count,
                  const std::function<std::size_t(std::size_t)>& estimate_bytes,
                  const std::function<void(std::size_t)>& body);

}  // namespace tokenmill
