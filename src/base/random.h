#pragma once

#include <unistd.h>

#include <random>

#include "tokenmill/base/random.h"

namespace tokenmill {

/// Makes `get_thread_rng` return `rng` on this thread, for this object's lifetime.
class RandomScope {
 public:
  explicit RandomScope(Random& rng) : previous_(std::exchange(current, &rng)) {}
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;
  ~RandomScope() { current = previous_; }

  static inline thread_local Random* current = nullptr;

 private:
  Random* previous_;
};

/// Returns this thread's random number generator. Outside a RandomScope, it is reseeded after
/// `fork`, so that child processes do not repeat each other's sequences.
inline Random& get_thread_rng() {
  if (RandomScope::current != nullptr) return *RandomScope::current;
  thread_local Random engine(0);
  thread_local pid_t seeded_pid = 0;
  if (const pid_t pid = getpid(); pid != seeded_pid) {
    seeded_pid = pid;
    std::random_device device;
    engine = Random(mix_seed(device(), device()));
  }
  return engine;
}

}  // namespace tokenmill
