#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace tokenmill {

/// Returns a number that is greater in a forked child than in its parent.
std::uint64_t get_fork_generation();

/// A default-constructed `T` for each process. A forked child gets a new value and leaks its
/// parent's, whose mutexes may be held by threads that the child does not have.
template <class T>
class ProcessLocal {
 public:
  ProcessLocal() = default;
  ProcessLocal(const ProcessLocal&) = delete;
  ProcessLocal& operator=(const ProcessLocal&) = delete;
  ~ProcessLocal() {
    if (Entry* entry = entry_.load(); is_current(entry)) delete entry;
  }

  [[nodiscard]] T& get() const {
    Entry* entry = entry_.load(std::memory_order_acquire);
    if (is_current(entry)) return entry->value;
    auto created = std::make_unique<Entry>();
    return (entry_.compare_exchange_strong(entry, created.get()) ? created.release() : entry)
        ->value;
  }

 private:
  struct Entry {
    std::uint64_t generation = get_fork_generation();
    T value;
  };

  static bool is_current(const Entry* entry) {
    return entry != nullptr && entry->generation == get_fork_generation();
  }

  mutable std::atomic<Entry*> entry_ = nullptr;
};

}  // namespace tokenmill
