#include "storage/local_lock.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <optional>

#include "storage/file_descriptor.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {
namespace {

// Locks a directory with flock. The kernel releases an flock when its process exits, so a killed
// job does not block later jobs. NFS and Lustre pass a lock to the server only for a regular file,
// so a lock file is used. The directory itself is locked as well, which excludes jobs on this
// machine even if the lock file is deleted or cannot be created.
class DirectoryLock {
 public:
  DirectoryLock(const std::string& directory, bool is_shared)
      : path_(join_path(directory, kLockFileName)),
        is_shared_(is_shared),
        directory_(join_path(directory, "."), "open", O_RDONLY) {}
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  // The holder of a shared lock cannot know whether it is the last holder, so it does not remove
  // the lock file. The next holder of the exclusive lock removes it.
  ~DirectoryLock() {
    if (holds_file_lock_ && !is_shared_) unlink(path_.c_str());
  }

  // Returns false if another job holds the lock.
  bool try_acquire() {
    if (!try_lock(directory_)) return false;
    while (!holds_file_lock_) {
      if (!open_file()) return true;
      if (!try_lock(*file_)) return false;
      // The previous holder may have removed the file between the two calls above.
      holds_file_lock_ = is_file_linked();
    }
    return true;
  }

 private:
  // Returns false only for EWOULDBLOCK. Other errors mean that the file system has no locks. The
  // job record, a file that identifies the job, then protects the output from other jobs, as it
  // does in an object store.
  [[nodiscard]] bool try_lock(const FileDescriptor& descriptor) const {
    return flock(descriptor.get_fd(), (is_shared_ ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 ||
           errno != EWOULDBLOCK;
  }

  // Returns false if the file cannot be written, as in a finished output that is read-only. An
  // exclusive lock over NFS needs write access.
  bool open_file() {
    try {
      file_.emplace(path_, "create", O_RDWR | O_CREAT | O_NOFOLLOW);
    } catch (const FileError& error) {
      if (error.code() == EACCES || error.code() == EPERM || error.code() == EROFS) return false;
      throw;
    }
    // Any user who may write the directory must be able to take the lock, whatever the umask.
    fchmod(file_->get_fd(), 0666);
    return true;
  }

  // Whether `path_` still refers to the open lock file.
  [[nodiscard]] bool is_file_linked() const {
    struct stat descriptor_info{};
    struct stat path_info{};
    return fstat(file_->get_fd(), &descriptor_info) == 0 && stat(path_.c_str(), &path_info) == 0 &&
           descriptor_info.st_ino == path_info.st_ino;
  }

  std::string path_;
  bool is_shared_;
  FileDescriptor directory_;
  std::optional<FileDescriptor> file_;
  bool holds_file_lock_ = false;
};

}  // namespace

std::shared_ptr<void> lock_local_directory(const std::string& directory, bool is_shared) {
  auto lock = std::make_shared<DirectoryLock>(directory, is_shared);
  return lock->try_acquire() ? lock : nullptr;
}

}  // namespace tokenmill
