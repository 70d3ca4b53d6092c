#pragma once

#include <atomic>
#include <cstdint>

namespace tokenmill {

/// Lets another thread monitor a job.
struct Progress {
  /// The input size. 0 until it is known, and for input of unknown size.
  std::atomic<std::uint64_t> total_bytes = 0;
  std::atomic<std::uint64_t> processed_bytes = 0;
  /// The number of steps that a tokenizer trainer runs after the input is read. The trainer defines
  /// what a step is, such as one token of the vocabulary or one pruning round.
  std::atomic<std::uint64_t> total_steps = 0;
  std::atomic<std::uint64_t> completed_steps = 0;
};

}  // namespace tokenmill
