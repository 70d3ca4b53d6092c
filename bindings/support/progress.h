#pragma once

#include <chrono>
#include <future>
#include <utility>

#include "support/run_options.h"
#include "support/warnings.h"
#include "tokenmill/base/cancellation.h"

namespace tokenmill::bindings {

/// Runs `job` on another thread and returns its result. Meanwhile the calling thread reports
/// progress, issues warnings and handles Ctrl-C. `progress_callback` may be None.
template <class Job>
auto run_with_progress(RunOptions options, nb::handle progress_callback, const Job& job) {
  constexpr std::chrono::milliseconds kPollInterval(100);
  Progress progress;
  std::stop_source stop_source;
  WarningQueue warnings;
  options.progress = &progress;
  options.warn = std::bind_front(&WarningQueue::push, &warnings);
  const ScopedGilRelease released;
  auto result = std::async(std::launch::async, [&] {
    const CancellationScope scope(stop_source.get_token());
    return job(std::as_const(options));
  });
  while (true) {
    const bool is_ready = result.wait_for(kPollInterval) == std::future_status::ready;
    try {
      const nb::gil_scoped_acquire gil;
      warnings.issue_all();
      if (is_ready) break;
      check_signals();
      if (progress_callback.is_none()) continue;
      if (progress.total_steps == 0) {
        progress_callback(progress.processed_bytes.load(), progress.total_bytes.load());
      } else {
        // The third argument states that the counts are training steps, and not bytes.
        progress_callback(progress.completed_steps.load(), progress.total_steps.load(), true);
      }
    } catch (...) {
      stop_source.request_stop();
      throw;
    }
  }
  return result.get();
}

/// Runs `job` with the options and progress callback of `run_options`.
template <class Job>
auto run_with_progress(const PythonRunOptions& run_options, const Job& job) {
  return run_with_progress(run_options.options, run_options.progress_callback, job);
}

/// Runs `work`, which takes no options, without a progress callback.
template <class Work>
auto run_with_progress(const Work& work) {
  return run_with_progress(RunOptions(), nb::none(), [&](const RunOptions&) { return work(); });
}

}  // namespace tokenmill::bindings
