#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string_view>

namespace tokenmill {

/// A view of bytes, and a shared reference to the `owner` that keeps them valid.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// A file that can be read at any offset. It is either memory-mapped, or downloaded in ranges.
/// Cheap to copy, and thread-safe. Every range that is read must lie within the file.
class RandomAccessFile {
 public:
  /// The unit in which `read` downloads bytes that have not been fetched.
  static constexpr std::size_t kBlockSize = std::size_t{1} << 20;
  /// The unit in which `fetch_page` downloads.
  static constexpr std::size_t kPageSize = std::size_t{16} << 10;
  /// A page extends this far into the next one, so no read of up to this size spans two pages.
  static constexpr std::size_t kPageOverlap = 16;
  using Download = std::function<SharedBytes(std::uint64_t offset, std::size_t size)>;

  explicit RandomAccessFile(SharedBytes mapping)
      : mapping_(std::move(mapping)), size_(mapping_.bytes.size()) {}
  RandomAccessFile(std::uint64_t size, Download download);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool is_mapped() const { return !remote_; }

  /// Returns `size` bytes at `offset`. For a mapped file the result has no owner, and is valid for
  /// the lifetime of this object.
  [[nodiscard]] SharedBytes read(std::uint64_t offset, std::size_t size) const {
    return remote_ ? read_remote(offset, size)
                   : SharedBytes{{mapping_.bytes.data() + offset, size}};
  }
  template <class T>
  [[nodiscard]] T load(std::uint64_t offset) const {
    T value;
    if (remote_) [[unlikely]] {
      std::memcpy(&value, read_remote(offset, sizeof value).bytes.data(), sizeof value);
    } else {
      std::memcpy(&value, mapping_.bytes.data() + offset, sizeof value);
    }
    return value;
  }
  void prefetch(std::uint64_t offset) const {
    if (!remote_) __builtin_prefetch(mapping_.bytes.data() + offset);
  }

  /// Like `read`, but downloads exactly this range. While the result's owner exists, a `read`
  /// within the range makes no request.
  [[nodiscard]] SharedBytes fetch(std::uint64_t offset, std::size_t size) const;
  /// Fetches the page that contains `offset`, and returns the bytes from `offset` to its end. The
  /// process retains its most recently downloaded pages.
  [[nodiscard]] SharedBytes fetch_page(std::uint64_t offset) const;

 private:
  struct Remote;
  [[nodiscard]] SharedBytes read_remote(std::uint64_t offset, std::size_t size) const;

  SharedBytes mapping_;
  std::uint64_t size_;
  std::shared_ptr<const Remote> remote_;
};

}  // namespace tokenmill
