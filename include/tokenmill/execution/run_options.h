#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "tokenmill/base/progress.h"
#include "tokenmill/base/warning.h"
#include "tokenmill/io/host.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

class Cluster;

/// Execution options of a job. No option here affects the bytes that the job writes.
struct RunOptions {
  /// The thread count. 0 means one thread per CPU core.
  std::size_t threads = 0;
  /// Removes the files of a previous job from the output first. Other files are not removed.
  bool overwrite = false;
  /// Resolves a recipe's `tokenizer` to a local path. If unset, the value is used as a path.
  std::function<std::string(const std::string&)> locate_tokenizer;
  HostCallbacks host;
  Progress* progress = nullptr;
  Storage* storage = &get_default_storage();
  /// If set, the cluster's workers write the shards, and run the fit passes that count words.
  Cluster* cluster = nullptr;
  /// Receives each warning of the job, on the calling thread.
  WarningHandler warn = print_warning;
};

}  // namespace tokenmill
