#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tokenmill/base/warning.h"
#include "tokenmill/dataset/dataset.h"
#include "tokenmill/loader/batch.h"
#include "tokenmill/loader/options.h"
#include "tokenmill/loader/report.h"

namespace tokenmill {

struct PlanOrigin;

/// A position in the sample order, which is the same for every rank and world size.
struct LoaderState {
  std::uint64_t epoch = 0;
  /// The number of samples that all ranks together have consumed in this epoch. With
  /// Packing::kBucket, it counts batches instead.
  std::uint64_t position = 0;
  /// The index of the next step. The default is computed from `position`.
  std::optional<std::uint64_t> step_index;
  /// The sources' cursors. If null, they are those of a run that has always had the loader's plan.
  std::shared_ptr<const PlanOrigin> origin;
  /// Whether the epoch has the sample order of state format version 1.
  bool is_version1 = false;
};

/// A range of the ids in a batch, and where it is stored.
struct SegmentOrigin {
  std::string source_name;
  std::size_t dataset_index;
  std::uint64_t row_index;
  /// A range of the row's ids.
  IndexRange id_range;
  /// The input that the row was read from, and its one-based line.
  std::string path;
  std::uint64_t line_number;
};

/// One rank's steps of one epoch. Steps count from the epoch's start, and every rank has the same
/// number. Cheap to copy, and thread-safe.
class EpochView {
 public:
  struct Contents;
  explicit EpochView(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

  [[nodiscard]] std::uint64_t get_epoch() const;
  [[nodiscard]] std::size_t size() const;
  /// Returns the next step of the state that this view was opened with.
  [[nodiscard]] std::size_t get_start_step() const;
  /// Builds the batch of a step. Throws std::out_of_range if `step_index` is not below `size()`, or
  /// precedes a change of plan or of step size.
  [[nodiscard]] std::shared_ptr<const Batch> batch(std::size_t step_index) const;
  /// Returns the segments of each row of that batch, before any transform.
  [[nodiscard]] std::vector<std::vector<SegmentOrigin>> get_origins(std::size_t step_index) const;
  /// Returns the positions of all ranks' samples, from a step to the end of the epoch.
  [[nodiscard]] IndexRange get_sample_range(std::size_t step_index) const;
  /// Builds a batch of the one sample at `position`. Throws UsageError if positions are batches.
  [[nodiscard]] std::shared_ptr<const Batch> build_sample(std::uint64_t position) const;
  [[nodiscard]] EpochReport report() const;

  /// Serializes the state after `step_count` steps as JSON, for `Loader::restore_state`. The state
  /// after the last step is the start of the next epoch.
  [[nodiscard]] std::string save_state(std::size_t step_count) const;
  /// Serializes the state before the sample at `position`, for a consumer of `build_sample`. A
  /// loader that restores it applies its plan from there, as after a change of plan.
  [[nodiscard]] std::string save_sample_state(std::uint64_t position) const;
  /// Returns the view from the start of `epoch`. A later epoch continues this view's cursors, and
  /// this epoch starts where its plan began to apply.
  [[nodiscard]] EpochView open_epoch(std::uint64_t epoch) const;

 private:
  std::shared_ptr<const Contents> contents_;
};

/// Produces batches from datasets, in an order that only the options and a state determine.
/// Immutable.
class Loader {
 public:
  /// Throws UsageError if `options` is invalid for `datasets`, or if the datasets' tokenizers
  /// differ. `dataset_names` names each dataset; by default, a name is the dataset's index.
  Loader(std::vector<Dataset> datasets, LoaderOptions options,
         std::vector<std::string> dataset_names = {});

  /// Returns the spec that every batch matches.
  [[nodiscard]] const Spec& get_spec() const;
  /// Returns the spec of a batch whose arrays have been converted to tensors of the framework that
  /// `LoaderOptions::is_for_torch` selects.
  [[nodiscard]] Spec get_converted_spec() const;
  /// Warns if `LoaderOptions::overlong` is kAuto and conversations are omitted as too long.
  void warn_about_dropped_conversations(const WarningHandler& warn = print_warning) const;
  /// Returns the epoch of `start`, or the next epoch if that one has no step left.
  [[nodiscard]] EpochView steps(const LoaderState& start = {}) const;

  /// Parses the output of `EpochView::save_state`. Throws UsageError if it was saved with other
  /// data, or with another seed or packing.
  [[nodiscard]] LoaderState restore_state(Json saved_state) const;

  struct Contents;

 private:
  std::shared_ptr<const Contents> contents_;
};

/// Builds batches ahead of time on a background thread. In a forked child, `next` builds each batch
/// on demand.
class Prefetcher {
 public:
  explicit Prefetcher(const EpochView& steps) : Prefetcher(steps, steps.get_start_step()) {}
  Prefetcher(EpochView steps, std::size_t first_step);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  /// Returns the next batch, or null after the last. An error in building a batch is thrown by the
  /// call that would have returned that batch.
  std::shared_ptr<const Batch> next();

 private:
  struct Queue;
  EpochView steps_;
  std::size_t next_step_;
  int owner_pid_;
  // Owned. It is a raw pointer because a forked child must not destroy the queue.
  Queue* queue_;
};

}  // namespace tokenmill
