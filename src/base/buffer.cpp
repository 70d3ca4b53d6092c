#include "tokenmill/base/buffer.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

namespace tokenmill {
namespace {

constexpr std::size_t kHugePageSize = std::size_t{2} << 20;

// Extends the range back to a page boundary to cover the whole mapping, because `madvise` on part
// of a mapping splits the mapping, and `realloc` then cannot remap it.
void advise_huge_pages(void* block, std::size_t bytes) {
  const std::size_t page_offset = reinterpret_cast<std::uintptr_t>(block) % getpagesize();
  madvise(static_cast<char*>(block) - page_offset, page_offset + bytes, MADV_HUGEPAGE);
}

}  // namespace

void prefer_huge_pages(void* block, std::size_t bytes) {
  if (bytes >= 2 * kHugePageSize) advise_huge_pages(block, bytes);
}

void* reallocate(void* block, std::size_t bytes) {
  void* new_block = std::realloc(block, bytes);
  if (new_block == nullptr) throw std::bad_alloc();
  prefer_huge_pages(new_block, bytes);
  return new_block;
}

void release_free_memory() { malloc_trim(0); }

std::shared_ptr<void> allocate_table(std::size_t bytes) {
  const bool uses_huge_pages = bytes >= kHugePageSize / 4;
  // The extra space lets the table start and end on huge page boundaries.
  const std::size_t mapped_bytes = bytes + (uses_huge_pages ? 2 * kHugePageSize : 0);
  void* start =
      mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  void* table = start;
  if (uses_huge_pages) {
    advise_huge_pages(start, mapped_bytes);
    std::size_t space = mapped_bytes;
    std::align(kHugePageSize, bytes, table, space);
  }
  return {table, [start, mapped_bytes](void*) { munmap(start, mapped_bytes); }};
}

}  // namespace tokenmill
