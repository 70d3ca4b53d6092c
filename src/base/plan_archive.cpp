#include "base/plan_archive.h"

#include <algorithm>

#include "base/bits.h"

namespace tokenmill {

PlanArchive& PlanArchive::get_disabled() {
  static PlanArchive archive(Mode::kDisabled, {});
  return archive;
}

// Each array is preceded by its size in bytes, and is aligned to a cache line.
void PlanArchive::transfer_bytes(SharedSpan<char>& bytes) {
  constexpr std::size_t kCacheLineSize = 64;
  const std::size_t start =
      (offset_ + sizeof(std::uint64_t) + kCacheLineSize - 1) / kCacheLineSize * kCacheLineSize;
  if (mode_ == Mode::kReplay) {
    const auto size = load<std::uint64_t>(&recording_[offset_]);
    bytes = {recording_.subspan(start, size), recording_.get_owner()};
  } else {
    std::vector<char> header(start - offset_);
    std::ranges::copy(std::bit_cast<std::array<char, 8>>(bytes.size()), header.begin());
    chunks_.insert(chunks_.end(), {make_shared_span(std::move(header)), bytes});
  }
  offset_ = start + bytes.size();
}

}  // namespace tokenmill
