#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "loader/sampling/source_packer.h"

namespace tokenmill {

/// Downloads blocks in the order of their requests, on threads that it starts as needed. The
/// threads are detached: one may be waiting for Python's GIL, so no destructor can join it.
class BlockDownloader : public std::enable_shared_from_this<BlockDownloader> {
 public:
  /// A download is skipped if its Block is destroyed before it starts.
  struct Block {
    std::shared_ptr<const SourcePacker> packer;
    /// An element of `SourcePacker::list_blocks`.
    IndexRange items;
    std::vector<std::size_t> array_indices;

    // The downloader's mutex guards these.
    bool is_finished = false;
    FetchedBytes bytes;
    std::exception_ptr error;
  };

  void request(const std::shared_ptr<Block>& block);
  /// Waits until `block` is downloaded, and throws the error of a failed download.
  void wait_for(const Block& block);
  /// Cancels all downloads.
  void stop();

 private:
  void run_worker();

  std::mutex mutex_;
  std::condition_variable request_added_;
  std::condition_variable block_finished_;
  std::deque<std::weak_ptr<Block>> requests_;
  std::size_t thread_count_ = 0;
  std::size_t idle_thread_count_ = 0;
  std::stop_source stop_source_;
};

}  // namespace tokenmill
