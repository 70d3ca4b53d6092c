#include "execution/slice_opener.h"

#include "storage/url_storage.h"
#include "tokenmill/base/cancellation.h"

namespace tokenmill {
namespace {

bool starts_remote_file(const InputSlice& slice) {
  return is_url(slice.file->path) && slice.begin == 0 && !slice.file->options.is_arrow();
}

// Returns true if opening `slice` downloads its whole file.
bool is_fetched_on_open(const InputSlice& slice) {
  return starts_remote_file(slice) && slice.file->status.size <= kFirstRangeSize &&
         slice.file->aligned.empty();
}

}  // namespace

std::unique_ptr<RowReader> SliceOpener::open_next() {
  constexpr std::size_t kMaxPendingReaders = 16;
  for (; !slices_.empty() && pending_readers_.size() < kMaxPendingReaders;
       slices_ = slices_.subspan(1)) {
    const auto launch_policy =
        starts_remote_file(slices_[0]) ? std::launch::async : std::launch::deferred;
    pending_readers_.push_back(std::async(
        launch_policy, bind_cancellation([this, &slice = slices_[0]] { return open(slice); })));
  }
  auto next = std::move(pending_readers_.front());
  pending_readers_.pop_front();
  return next.get();
}

std::unique_ptr<RowReader> SliceOpener::open(const InputSlice& slice) const {
  auto reader = job_.reader_factory->open(slice);
  if (is_fetched_on_open(slice)) check_unchanged(*slice.file);
  return reader;
}

void SliceOpener::check_unchanged_after_read(const InputSlice& slice) const {
  if (!is_fetched_on_open(slice)) check_unchanged(*slice.file);
}

void SliceOpener::check_unchanged(const InputFile& file) const {
  for (const InputFile& aligned_file : file.aligned) check_unchanged(aligned_file);
  if (file.status.kind != FileStatus::Kind::kFile) return;
  const auto current_status = job_.storage.get_status(file.path);
  if (!current_status)
    throw DataError(file.path +
                    ": the file was removed while it was read; restore it and run again");
  if (current_status->size != file.status.size || current_status->version != file.status.version)
    throw DataError(file.path +
                    ": the file changed while it was read; run again once nothing writes to it");
}

}  // namespace tokenmill
