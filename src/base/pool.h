#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace tokenmill {

/// Caches objects that are expensive to construct. Lock-free, so it stays usable after `fork`.
template <class T>
class Pool {
 public:
  struct Releaser {
    Pool* pool;
    void operator()(T* object) const { pool->release(object); }
  };
  /// A lease returns its object to the pool when the lease is destroyed. It must not outlive the
  /// pool.
  using Lease = std::unique_ptr<T, Releaser>;

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    for (auto& slot : idle_) delete slot.load();
  }

  /// Returns an idle object, or a new one constructed from `arguments`.
  template <class... Arguments>
  Lease acquire(const Arguments&... arguments) {
    for (auto& slot : idle_) {
      if (slot.load(std::memory_order_relaxed) == nullptr) continue;
      if (T* object = slot.exchange(nullptr)) return Lease(object, {this});
    }
    return Lease(new T(arguments...), {this});
  }

 private:
  void release(T* object) {
    for (auto& slot : idle_) {
      T* expected = nullptr;
      if (slot.compare_exchange_strong(expected, object)) return;
    }
    delete object;
  }

  std::array<std::atomic<T*>, 256> idle_{};
};

}  // namespace tokenmill
