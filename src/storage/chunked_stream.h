#pragma once

#include <string>

#include "tokenmill/storage/storage.h"

namespace tokenmill {

/// A stream whose subclass produces its bytes in chunks of any size.
class ChunkedStream : public ByteStream {
 public:
  std::size_t read(std::span<char> out) final {
    std::size_t filled_size = 0;
    while (filled_size < out.size() && (offset_ < chunk_.size() || has_more_)) {
      if (offset_ == chunk_.size()) {
        chunk_.clear();
        offset_ = 0;
        has_more_ = produce_chunk(chunk_);
      }
      const std::size_t copied_size =
          chunk_.copy(&out[filled_size], out.size() - filled_size, offset_);
      offset_ += copied_size;
      filled_size += copied_size;
    }
    return filled_size;
  }

 protected:
  /// How many bytes of its source a subclass reads for one chunk.
  static constexpr std::size_t kInputSize = std::size_t{64} << 10;

  /// Appends the next bytes, possibly none, to `chunk`, which is empty on entry. Returns false if
  /// this is the last chunk.
  virtual bool produce_chunk(std::string& chunk) = 0;

 private:
  std::string chunk_;
  std::size_t offset_ = 0;
  bool has_more_ = true;
};

}  // namespace tokenmill
