#include "dataset/export/staged_files.h"

#include <utility>

#include "tokenmill/base/cancellation.h"

namespace tokenmill::exporters {

class StagedFiles::File final : public OutputFile {
 public:
  File(StagedFiles& stage, const std::string& path)
      : stage_(stage), pending_{path, stage.storage_.create(path)} {}

  void append(std::string_view bytes) override {
    check_cancelled();
    pending_.file->append(bytes);
  }

  void commit() override {
    // Each pending file holds a file descriptor and, for a URL, disk space in TMPDIR. Only the
    // llm.c format writes more than a few files.
    const std::size_t max_pending_count = is_url(pending_.path) ? 4 : 64;
    stage_.pending_files_.push_back(std::move(pending_));
    if (stage_.pending_files_.size() == max_pending_count) stage_.publish();
  }

 private:
  StagedFiles& stage_;
  PendingFile pending_;
};

std::unique_ptr<OutputFile> StagedFiles::create(const std::string& path) {
  return std::make_unique<File>(*this, path);
}

void StagedFiles::publish() {
  if (pending_files_.empty()) return;
  for (const PendingFile& pending : pending_files_) pending.file->flush();
  for (const std::string& path : std::exchange(stale_paths_, {})) {
    // The first commit below replaces the file at its own path.
    if (path != pending_files_[0].path) storage_.remove(path);
  }
  for (const PendingFile& pending : std::exchange(pending_files_, {})) pending.file->commit();
}

}  // namespace tokenmill::exporters
