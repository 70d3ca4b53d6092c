#include "loader/packing/best_fit.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

namespace tokenmill {
namespace {

// The bins that are not full, indexed by remaining capacity. A bin is a sample that is being
// packed, and holds up to `length` tokens.
class OpenBins {
 public:
  static constexpr std::uint64_t kNone = UINT64_MAX;
  explicit OpenBins(std::uint32_t length)
      : list_heads_(length, kNone),
        capacity_bits_((length / 64) + 1),
        summary_bits_((length / 4096) + 1) {}

  void insert(std::uint64_t bin, std::uint32_t capacity) {
    if (bin >= next_bins_.size()) next_bins_.resize(bin + 1);
    next_bins_[bin] = std::exchange(list_heads_[capacity], bin);
    capacity_bits_[capacity / 64] |= get_bit_mask(capacity);
    summary_bits_[capacity / 4096] |= get_bit_mask(capacity / 64);
  }

  // Removes the bin with the smallest remaining capacity of at least `size`, and returns its index
  // and that capacity.
  std::optional<std::pair<std::uint64_t, std::uint32_t>> take_best_fit(std::uint32_t size) {
    const auto capacity = find_min_capacity(size);
    if (!capacity) return std::nullopt;
    const std::uint64_t bin = list_heads_[*capacity];
    list_heads_[*capacity] = next_bins_[bin];
    if (list_heads_[*capacity] == kNone) {
      capacity_bits_[*capacity / 64] ^= get_bit_mask(*capacity);
      if (capacity_bits_[*capacity / 64] == 0)
        summary_bits_[*capacity / 4096] ^= get_bit_mask(*capacity / 64);
    }
    return std::pair(bin, *capacity);
  }

 private:
  static std::uint64_t get_bit_mask(std::size_t index) { return std::uint64_t{1} << (index % 64); }

  [[nodiscard]] std::optional<std::uint32_t> find_min_capacity(std::uint32_t size) const {
    if (const std::uint64_t bits = capacity_bits_[size / 64] >> (size % 64); bits != 0)
      return size + std::countr_zero(bits);
    for (std::size_t word = (size / 64) + 1; word < capacity_bits_.size();
         word = ((word / 64) + 1) * 64) {
      const std::uint64_t summary = summary_bits_[word / 64] >> (word % 64);
      if (summary == 0) continue;
      word += std::countr_zero(summary);
      return (word * 64) + std::countr_zero(capacity_bits_[word]);
    }
    return std::nullopt;
  }

  // `list_heads_` and `next_bins_` form one linked list of bins per capacity. `capacity_bits_` has
  // a bit for each non-empty list, and `summary_bits_` a bit for each nonzero word of
  // `capacity_bits_`. A summary word thus covers 64 * 64 = 4096 capacities.
  std::vector<std::uint64_t> list_heads_;
  Buffer<std::uint64_t> next_bins_;
  std::vector<std::uint64_t> capacity_bits_;
  std::vector<std::uint64_t> summary_bits_;
};

// The bin of each segment, and the free capacity of each bin.
struct BinAssignment {
  Buffer<std::uint64_t> bin_indices;
  std::vector<std::uint32_t> free_capacities;
};

// Places each segment, in order, into the fullest bin in which it fits.
BinAssignment assign_bins(std::span<const Segment> segments, std::uint32_t bin_capacity) {
  OpenBins open_bins(bin_capacity);
  BinAssignment assignment;
  auto& [bin_indices, free_capacities] = assignment;
  for (const Segment& segment : segments) {
    const auto [bin, free_capacity] =
        open_bins.take_best_fit(segment.size)
            .value_or(std::pair(free_capacities.size(), bin_capacity));
    if (bin == free_capacities.size()) free_capacities.emplace_back();
    free_capacities[bin] = free_capacity - segment.size;
    bin_indices.push_back(bin);
    check_cancelled_periodically(bin_indices.size());
    if (free_capacities[bin] > 0) open_bins.insert(bin, free_capacities[bin]);
  }
  return assignment;
}

// Exchanges the bins of random pairs of segments of similar size, where both then still fit.
// `segments` is sorted by decreasing size.
void exchange_segments(std::span<const Segment> segments, BinAssignment& assignment,
                       Random& random) {
  constexpr std::uint64_t kMaxDistance = 8;
  auto& [bin_indices, free_capacities] = assignment;
  for (std::size_t longer = 0; longer < segments.size(); ++longer) {
    const std::size_t shorter =
        longer + random.next_below(std::min(kMaxDistance, segments.size() - longer));
    const std::uint32_t difference = segments[longer].size - segments[shorter].size;
    if (difference > free_capacities[bin_indices[shorter]]) continue;
    free_capacities[bin_indices[shorter]] -= difference;
    free_capacities[bin_indices[longer]] += difference;
    std::swap(bin_indices[longer], bin_indices[shorter]);
  }
}

}  // namespace

std::vector<std::uint64_t> pack_best_fit(Buffer<Segment>& segments, std::uint32_t length,
                                         Random* random) {
  std::uint64_t token_count = 0;
  for (const Segment& segment : segments) token_count += segment.size;
  if (random != nullptr) random->shuffle(segments);
  sort_longest_first(segments);
  BinAssignment assignment = assign_bins(
      segments, static_cast<std::uint32_t>(std::clamp<std::uint64_t>(token_count, 1, length)));
  std::vector<std::uint64_t> sample_indices(assignment.free_capacities.size());
  std::ranges::iota(sample_indices, 0);
  if (random != nullptr) {
    exchange_segments(segments, assignment, *random);
    random->shuffle(sample_indices);
  }
  return sort_by_key(segments, sample_indices.size(), [&](std::size_t index) {
    return sample_indices[assignment.bin_indices[index]];
  });
}

}  // namespace tokenmill
