#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "base/parallel.h"
#include "tokenmill/base/cancellation.h"

namespace tokenmill::bindings {

namespace nb = nanobind;
using namespace nb::literals;

/// Runs pending signal handlers, and throws the exception that one raises, such as
/// KeyboardInterrupt. Requires the GIL.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Releases the GIL for the lifetime of this object. Cancellation checks in long operations still
/// handle Ctrl-C.
class ScopedGilRelease {
 public:
  ScopedGilRelease() = default;
  ScopedGilRelease(const ScopedGilRelease&) = delete;
  ScopedGilRelease& operator=(const ScopedGilRelease&) = delete;
  ~ScopedGilRelease() {
    try {
      PyEval_RestoreThread(thread_state_);
    } catch (...) {
      // At exit, Python terminates a daemon thread by unwinding it. Unwinding out of a destructor
      // would abort the process, so block the thread instead.
      while (true) pause();
    }
  }

 private:
  static void run_signal_handlers() {
    if (gettid() != getpid()) return;  // Only the main thread runs signal handlers.
    const nb::gil_scoped_acquire gil;
    check_signals();
  }

  CancellationScope cancellation_{{}, run_signal_handlers};
  PyThreadState* thread_state_ = PyEval_SaveThread();
};
using ReleaseGil = nb::call_guard<ScopedGilRelease>;

void init_errors(nb::module_& module);
void init_storage(nb::module_& module);
void init_normalized_string(nb::module_& module);
void init_encoding(nb::module_& module);
void init_truncation_and_padding(nb::module_& module);
void init_components(nb::module_& module);
void init_tokenizer(nb::module_& module);
void init_dataset(nb::module_& module);
void init_export(nb::module_& module);
void init_spec(nb::module_& module);
void init_vocab(nb::module_& module);
void init_transforms(nb::module_& module);
void init_tables(nb::module_& module);
void init_chat(nb::module_& module);
void init_loader(nb::module_& module);
void init_recipe(nb::module_& module);
void init_run_options(nb::module_& module);
void init_pipeline(nb::module_& module);
void init_training(nb::module_& module);

/// Returns `work()`, called with the GIL released.
template <class Work>
auto without_gil(const Work& work) {
  const ScopedGilRelease released;
  return work();
}

/// Returns `work()`. Keeps the GIL if `input_size` is so small that releasing the GIL would
/// cost more than the work.
template <class Work>
auto without_gil(std::size_t input_size, const Work& work) {
  constexpr std::size_t kMinReleaseSize = 2048;
  return input_size < kMinReleaseSize ? work() : without_gil(work);
}

}  // namespace tokenmill::bindings
