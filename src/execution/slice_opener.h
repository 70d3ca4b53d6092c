#pragma once

#include <deque>
#include <future>

#include "execution/job.h"

namespace tokenmill {

/// Opens a job's slices, which are byte ranges of input files, in order. Opening a URL takes a few
/// round trips, which dominate the time for small files, so the next several slices are opened
/// concurrently.
class SliceOpener {
 public:
  SliceOpener(const Job& job, std::span<const InputSlice> slices) : job_(job), slices_(slices) {}

  std::unique_ptr<RowReader> open_next();
  /// Throws DataError if `file` was removed or modified since the job listed it.
  void check_unchanged(const InputFile& file) const;
  /// Calls `check_unchanged` after `slice` has been read, unless it was checked when opened.
  void check_unchanged_after_read(const InputSlice& slice) const;

 private:
  [[nodiscard]] std::unique_ptr<RowReader> open(const InputSlice& slice) const;

  const Job& job_;
  std::span<const InputSlice> slices_;
  std::deque<std::future<std::unique_ptr<RowReader>>> pending_readers_;
};

}  // namespace tokenmill
