#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tokenmill {

/// Requests transparent huge pages for a large `block` whose pages have not been touched yet.
void prefer_huge_pages(void* block, std::size_t bytes);

/// Like `realloc`, but throws `std::bad_alloc` on failure and requests huge pages.
void* reallocate(void* block, std::size_t bytes);

/// A vector for hot loops. New elements are not initialized. Growth uses `realloc`, which remaps
/// the pages of a large buffer instead of copying them.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  T& operator[](std::size_t index) { return data_[index]; }
  const T& operator[](std::size_t index) const { return data_[index]; }
  [[nodiscard]] std::string_view view() const
    requires std::is_same_v<T, char>
  {
    return {data_, size_};
  }

  /// Reserves capacity for `count` more elements and returns a pointer to the first of them. Does
  /// not change the size.
  T* prepare_append(std::size_t count) {
    if (capacity_ - size_ < count) set_capacity(std::max(size_ + count, capacity_ * 2));
    return data_ + size_;
  }
  /// Extends the size to `end`, to include the elements written after `prepare_append`.
  void commit_append(const T* end) { size_ = static_cast<std::size_t>(end - data_); }

  void resize(std::size_t size) {
    if (size > size_) prepare_append(size - size_);
    size_ = size;
  }
  void push_back(T value) {
    *prepare_append(1) = value;
    ++size_;
  }
  void append(std::span<const T> values) {
    std::copy(values.begin(), values.end(), prepare_append(values.size()));
    size_ += values.size();
  }
  void clear() { size_ = 0; }
  void shrink_to_fit() { set_capacity(std::max<std::size_t>(size_, 1)); }

 private:
  void set_capacity(std::size_t capacity) {
    data_ = static_cast<T*>(reallocate(data_, capacity * sizeof(T)));
    capacity_ = capacity;
  }
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Returns freed heap memory to the operating system. Call it between stages that have different
/// allocation patterns.
void release_free_memory();

/// Allocates zeroed memory for a randomly accessed table, on huge pages if it is large. Untouched
/// pages use no physical memory.
std::shared_ptr<void> allocate_table(std::size_t bytes);

}  // namespace tokenmill
