#pragma once

#include <atomic>
#include <memory>

namespace tokenmill {

/// A value built on first use. No lock is taken, so the object stays usable after a `fork` at any
/// moment. As a result, racing threads may each build the value; all but one copy are discarded.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  /// Returns the value. On first use, constructs it from `arguments`.
  template <class... Arguments>
  const T& get(Arguments&&... arguments) const {
    const T* existing = value_.load(std::memory_order_acquire);
    if (existing != nullptr) return *existing;
    auto created = std::make_unique<const T>(std::forward<Arguments>(arguments)...);
    return value_.compare_exchange_strong(existing, created.get()) ? *created.release() : *existing;
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace tokenmill
