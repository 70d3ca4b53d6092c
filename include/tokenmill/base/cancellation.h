#pragma once

#include <concepts>
#include <cstddef>
#include <stdexcept>
#include <stop_token>
#include <utility>

namespace tokenmill {

struct Cancelled : std::runtime_error {
  Cancelled() : std::runtime_error("cancelled") {}
};

/// Makes the library's calls on this thread cancellable for the lifetime of this object. Once a
/// stop is requested on `token`, each call soon throws Cancelled, even if it is running worker
/// threads or waiting for a pipe or an object store. A cancelled job keeps its finished shards.
class CancellationScope {
 public:
  /// `poll`, if not null, is called on this thread a few times a second, and cancels by throwing.
  /// If `token` is empty or `poll` is null, this scope inherits that argument from the enclosing
  /// scope.
  explicit CancellationScope(std::stop_token token, void (*poll)() = nullptr);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

  /// Returns the token in effect on this thread, which is empty outside any scope.
  static std::stop_token get_token();

 private:
  friend void check_cancelled();

  const CancellationScope* outer_;
  std::stop_token token_;
  void (*poll_)();
};

/// Returns a wrapper that runs `work`, on any thread, with the stop token that is in effect on this
/// thread now.
template <class Work>
auto bind_cancellation(Work work) {
  return [work = std::move(work), token = CancellationScope::get_token()](auto&&... arguments)
    requires std::invocable<const Work&, decltype(arguments)...>
  {
    const CancellationScope scope(token);
    return work(std::forward<decltype(arguments)>(arguments)...);
  };
}

/// Throws Cancelled if a stop was requested on this thread's token, and propagates any exception
/// from the current scope's `poll`. Call this function in long loops and waits.
void check_cancelled();
/// Calls `check_cancelled` once every 65,536 iterations, for loops with very short iterations.
inline void check_cancelled_periodically(std::size_t iteration) {
  if (iteration % 65536 == 65535) check_cancelled();
}

}  // namespace tokenmill
