#include "base/process_local.h"

#include <pthread.h>

namespace tokenmill {

std::uint64_t get_fork_generation() {
  // Only a child that has just been forked writes it, and that child has one thread.
  static std::uint64_t generation = 0;
  [[maybe_unused]] static const int kStatus =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

}  // namespace tokenmill
