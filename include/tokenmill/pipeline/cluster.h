#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "tokenmill/execution/run_options.h"
#include "tokenmill/recipe/recipe.h"
#include "tokenmill/text/index_range.h"

namespace tokenmill {

/// Runs a job's work units in other processes that share its storage. The host program handles
/// scheduling and retries: a task may run any number of times, even concurrently.
class Cluster {
 public:
  struct Work {
    /// The serialized job, from which a Worker is constructed.
    std::string job_spec;
    /// Each task is a range of work unit indices.
    std::vector<IndexRange> tasks;
    /// If true, each task returns partial counts, which must be merged.
    bool returns_counts;
    /// Must be called a few times a second. `done_count` means that the first `done_count` of
    /// `tasks` are done. Throws to cancel the job.
    std::function<void(std::size_t done_count)> report_progress;
  };

  virtual ~Cluster() = default;
  /// Runs all tasks. Throws the error of the first failed task, after all tasks have stopped. If
  /// `work.returns_counts`, returns `merge_partial_counts` of all results, in task order.
  virtual std::string run(const Work& work) = 0;
};

/// Runs a Cluster's tasks in one process. Loads the recipe's fields once, for any number of tasks.
class Worker {
 public:
  /// Throws UsageError if this process resolves `job_spec` to a different job than the driver did.
  Worker(std::string_view job_spec, RunOptions options,
         const FieldRegistry& field_types = get_built_in_field_types());
  ~Worker();
  /// Runs the work units in `task`. Returns the serialized partial counts if the task belongs to a
  /// fit pass, and otherwise an empty string. After an exception, the worker must not be used
  /// again.
  std::string run(IndexRange task);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Merges task results, or earlier results of this function, into one serialized result.
std::string merge_partial_counts(std::span<const std::string_view> serialized_counts);

}  // namespace tokenmill
