#pragma once

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "support/bindings.h"

namespace tokenmill::bindings {

/// Decodes `message`, escaping invalid bytes: file names in it need not be UTF-8.
inline nb::object decode_message(std::string_view message) {
  return nb::bytes(message.data(), message.size()).attr("decode")("utf-8", "backslashreplace");
}

/// Issues a `tokenmill.DataWarning`. Requires the GIL. Throws if a Python warning filter turns the
/// warning into an error.
inline void issue_warning(const std::string& message) {
  nb::module_::import_("tokenmill._util.messages").attr("warn")(decode_message(message));
}

/// Passes warnings from a job's thread to the calling Python thread, so that the caller's warning
/// filters and stack apply to them.
class WarningQueue {
 public:
  void push(const std::string& message) {
    const std::scoped_lock lock(mutex_);
    messages_.push_back(message);
  }

  /// Issues and removes all queued warnings. Requires the GIL.
  void issue_all() {
    std::unique_lock lock(mutex_);
    const std::vector<std::string> messages = std::exchange(messages_, {});
    lock.unlock();
    for (const std::string& message : messages) issue_warning(message);
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

}  // namespace tokenmill::bindings
