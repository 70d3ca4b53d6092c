#include "execution/row_stream.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.h"
#include "execution/slice_opener.h"
#include "formats/aligned_files.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Implements the three stages of `run_ordered`: `produce` reads a block, `work` parses and encodes
// it, and `consume` returns the results in input order. `slot` is an index into `tasks_`.
class RowStream {
 public:
  RowStream(const Job& job, std::span<const InputSlice> slices, std::size_t thread_count,
            std::span<FitPass* const> fit_passes = {})
      : job_(job),
        fit_passes_(fit_passes),
        unread_slices_(slices),
        opener_(job, slices),
        tasks_(get_ordered_slot_count(thread_count)),
        encoders_(thread_count) {}

  bool produce(std::size_t slot) {
    try {
      return read_block(tasks_[slot]);
    } catch (const Error& error) {
      // After EIO the store is unreachable, so a status request would fail too.
      const auto* file_error = dynamic_cast<const FileError*>(&error);
      if (file_error == nullptr || file_error->code() != EIO)
        opener_.check_unchanged(*unread_slices_.front().file);
      throw;
    }
  }

  void work(std::size_t slot, std::size_t thread_index) {
    constexpr std::size_t kMinParallelBlockBytes = std::size_t{8} << 20;
    Task& task = tasks_[slot];
    if (task.row_too_long_error) return;
    if (!encoders_[thread_index]) encoders_[thread_index].emplace(job_, fit_passes_);
    try {
      encoders_[thread_index]->encode(
          task.block, task.block.bytes.size() > kMinParallelBlockBytes ? encoders_.size() : 1,
          task.result);
    } catch (const InputFileError& error) {
      opener_.check_unchanged(*task.result.slice->file);
      throw DataError(
          fmt::format("{}: {}", get_display_name(task.result.slice->file->path), error.what()));
    }
    task.block.parser.reset();
  }

  const EncodedRows& consume(std::size_t slot) {
    Task& task = tasks_[slot];
    EncodedRows& result = task.result;
    if (result.slice != slice_) {
      slice_ = result.slice;
      lines_before_slice_ = task.lines_before_slice;
      position_ = {};
    }
    if (task.row_too_long_error) fail(get_file_line(0), *task.row_too_long_error);
    position_.line_count += task.block.skipped_header.line_count;
    for (BadRow& row : result.rejects) {
      row.line = get_file_line(row.line);
      if (row.line_count > 1)
        row.cause += fmt::format(" (the row runs from line {} to line {})", row.line,
                                 row.line + row.line_count - 1);
      if (row.is_fatal || job_.recipe.on_error == OnError::kStop)
        fail(row.line, row.cause, row.column);
    }
    result.start = position_;
    position_ += result.size;
    return result;
  }

 private:
  struct Task {
    Block block;
    std::optional<std::uint64_t> lines_before_slice;
    std::optional<std::string> row_too_long_error;
    EncodedRows result;
  };

  bool read_block(Task& task) {
    task.row_too_long_error.reset();
    while (!unread_slices_.empty()) {
      check_cancelled();
      if (!reader_) {
        reader_ = opener_.open_next();
        // The high 32 bits hold the slice index, and the low 32 bits count the slice's blocks.
        next_block_index_ = unread_slices_.front().index << 32;
      }
      task.result.slice = &unread_slices_.front();
      task.result.block_index = next_block_index_++;
      task.lines_before_slice = reader_->get_line_offset();
      try {
        if (reader_->next(task.block)) return true;
      } catch (const BlockReader::RowTooLong& error) {
        // Deferred to `consume`, which knows the line number.
        task.row_too_long_error = error.what();
        unread_slices_ = {};
        return true;
      }
      opener_.check_unchanged_after_read(unread_slices_.front());
      reader_.reset();
      unread_slices_ = unread_slices_.subspan(1);
    }
    return false;
  }

  // The lines in earlier slices of the file are counted only when a message needs a line number.
  std::uint64_t get_file_line(std::uint64_t line_in_block) {
    if (!lines_before_slice_)
      lines_before_slice_ = job_.reader_factory->count_lines_before(*slice_);
    return *lines_before_slice_ + position_.line_count + line_in_block + 1;
  }

  [[noreturn]] void fail(std::uint64_t line, std::string_view message,
                         std::string_view column = {}) const {
    // A file that is truncated or replaced while it is read can appear to have an invalid row.
    opener_.check_unchanged(*slice_->file);
    const InputFile& file = find_column_file(*slice_->file, column);
    throw DataError(fmt::format("{}:{}{}: {}", get_display_name(file.path),
                                file.options.is_arrow() ? " row " : "", line, message));
  }

  const Job& job_;
  std::span<FitPass* const> fit_passes_;
  std::span<const InputSlice> unread_slices_;
  SliceOpener opener_;
  std::uint64_t next_block_index_ = 0;
  std::unique_ptr<RowReader> reader_;

  std::vector<Task> tasks_;
  std::vector<std::optional<BlockEncoder>> encoders_;

  const InputSlice* slice_ = nullptr;
  std::optional<std::uint64_t> lines_before_slice_;
  InputOffset position_;
};

}  // namespace

void try_first_rows(const Job& job, const std::function<void(const EncodedRows&)>& sink) {
  for (std::size_t file_index = 0; file_index < job.inputs.files.size(); ++file_index) {
    if (file_index > 0 && job.source_indices[file_index] == job.source_indices[file_index - 1])
      continue;
    const InputSlice first_slice{&job.inputs.files[file_index]};
    RowStream stream(job, {&first_slice, 1}, /*thread_count=*/1);
    if (!stream.produce(0)) continue;
    stream.work(0, 0);
    sink(stream.consume(0));
  }
}

Counts fit_rows(const Job& job, std::span<const InputSlice> slices,
                std::span<FitPass* const> fit_passes, bool first_block_only) {
  const auto has_matching_pass = [&](const auto& predicate) {
    return std::ranges::any_of(fit_passes, [&](const FitPass* fit_pass) {
      return fit_pass != nullptr && predicate(*fit_pass);
    });
  };
  const std::size_t thread_count =
      first_block_only || has_matching_pass(std::mem_fn(&FitPass::reads_prefix_only))
          ? 1
          : resolve_thread_count(job.options.threads);
  const std::size_t source_index = job.get_source_index(*slices[0].file);
  RowStream stream(job, slices, thread_count, fit_passes);
  bool is_done = false;
  Counts dropped;
  run_ordered(thread_count, {.produce =
                                 [&](std::size_t slot) {
                                   if (!is_done) return stream.produce(slot);
                                   // Read to the end, to check that the aligned files have equal
                                   // lengths.
                                   while (!first_block_only && !slices[0].file->aligned.empty() &&
                                          stream.produce(slot)) {
                                   }
                                   return false;
                                 },
                             .work = std::bind_front(&RowStream::work, &stream),
                             .consume =
                                 [&](std::size_t slot) {
                                   const EncodedRows& rows = stream.consume(slot);
                                   dropped += rows.dropped;
                                   if (job.options.progress != nullptr)
                                     job.options.progress->processed_bytes += rows.input_size;
                                   if (thread_count == 1)
                                     is_done = first_block_only ||
                                               !has_matching_pass([&](const FitPass& fit_pass) {
                                                 return !fit_pass.has_enough_rows(source_index);
                                               });
                                 }});
  return dropped;
}

void encode_rows(const Job& job, std::span<const InputSlice> slices, std::size_t thread_count,
                 const std::function<void(const EncodedRows&)>& sink) {
  RowStream stream(job, slices, thread_count);
  run_ordered(thread_count, {.produce = std::bind_front(&RowStream::produce, &stream),
                             .work = std::bind_front(&RowStream::work, &stream),
                             .consume = [&](std::size_t slot) { sink(stream.consume(slot)); }});
}

}  // namespace tokenmill
