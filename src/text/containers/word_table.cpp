#include "text/containers/word_table.h"

#include <ankerl/unordered_dense.h>

#include <array>
#include <bit>

#include "base/bits.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::size_t kProbeBatchSize = 256;
constexpr std::size_t kSmallTableCapacity = std::size_t{1} << 16;
constexpr std::size_t kMaxInlineWordBytes = 24;

// A fixed-size key that identifies a word of up to 24 bytes exactly. Longer words are hashed.
struct WordKey {
  // Overlapping loads cover the word without reading past its end. A load that does not fit in a
  // short word is redirected to zeros with a mask, because word sizes are too irregular to branch
  // on.
  [[gnu::always_inline]] void assign(std::string_view word) {
    static constexpr std::array<char, 8> kZeros{};
    const std::size_t byte_count = word.size();
    const auto select_address = [&](bool is_in_bounds, std::size_t offset) {
      const auto zeros = reinterpret_cast<std::uintptr_t>(kZeros.data());
      const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(word.data()) + offset;
      return std::bit_cast<const char*>(zeros ^
                                        ((zeros ^ address) & -std::uintptr_t{is_in_bounds}));
    };
    const char* start = select_address(byte_count > 0, 0);
    const std::uint64_t short_bytes =
        load<std::uint8_t>(start) | (load<std::uint8_t>(start + (byte_count / 2)) << 8) |
        (load<std::uint8_t>(select_address(byte_count > 0, byte_count - 1)) << 16);
    first = load<std::uint32_t>(select_address(byte_count >= 4, 0)) |
            (std::uint64_t{load<std::uint32_t>(
                 select_address(byte_count >= 4, std::min<std::size_t>(byte_count - 4, 4)))}
             << 32);
    last = load<std::uint64_t>(select_address(byte_count > 8, byte_count - 8)) ^ short_bytes;
    middle = byte_count > kMaxInlineWordBytes
                 ? ankerl::unordered_dense::hash<std::string_view>()(word)
                 : load<std::uint64_t>(select_address(byte_count > 16, 8));
    size = static_cast<std::uint32_t>(byte_count + 1);
  }

  [[nodiscard]] std::uint64_t compute_hash() const {
    const auto product =
        static_cast<__uint128_t>(first ^ kGoldenRatio) * ((last + size) ^ ~kGoldenRatio);
    return (static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product) ^
            middle) *
           kGoldenRatio;
  }
  [[nodiscard]] bool operator==(const WordKey& other) const {
    return ((first ^ other.first) | (last ^ other.last) | (middle ^ other.middle) |
            (size ^ other.size)) == 0;
  }

  std::uint64_t first;
  std::uint64_t last;
  std::uint64_t middle;
  // The word's size plus 1, or 0 in an empty slot.
  std::uint32_t size;
  // The word's id. Set only in a table slot, and not part of the key.
  std::uint32_t id;
};

}  // namespace

struct WordTable::Slot : WordKey {};

WordTable::WordTable(std::size_t expected_word_count) {
  ends_.push_back(0);
  // A small table that is presized for lookups reserves space for up to twice the expected word
  // count.
  reserve(std::max(expected_word_count, std::min(expected_word_count * 2, kSmallTableCapacity)));
}

// Writes the ids of up to kProbeBatchSize words. For a word that is not in the table,
// `on_missing(index, slot, key)` receives the free slot and returns the id. Most words are in their
// home slots, where their probe sequences start, so a first pass checks those slots without
// branches.
template <class OnMissing>
void WordTable::probe(std::span<const std::string_view> words, std::uint32_t* ids,
                      const OnMissing& on_missing) const {
  const int shift = std::countl_zero(capacity_ - 1);
  std::array<WordKey, kProbeBatchSize> keys;
  std::array<Slot*, kProbeBatchSize> home_slots;
  for (std::size_t index = 0; index < words.size(); ++index) {
    keys[index].assign(words[index]);
    // Two slots share a cache line, and the home slot is always the first of the two.
    home_slots[index] = slots_ + ((keys[index].compute_hash() >> shift) & ~std::size_t{1});
    __builtin_prefetch(home_slots[index], 0, 2);  // Into L2, which allows more outstanding misses.
  }
  std::array<std::uint8_t, kProbeBatchSize> miss_indices;
  std::size_t miss_count = 0;
  for (std::size_t index = 0; index < words.size(); ++index) {
    ids[index] = home_slots[index]->id;
    miss_indices[miss_count] = index;
    miss_count += static_cast<std::size_t>(*home_slots[index] != keys[index]) |
                  static_cast<std::size_t>(words[index].size() > kMaxInlineWordBytes);
  }
  for (const std::size_t index : std::span(miss_indices).first(miss_count))
    __builtin_prefetch(home_slots[index] + 2);
  for (const std::size_t index : std::span(miss_indices).first(miss_count)) {
    Slot* slot = home_slots[index];
    while (slot->size != 0 && (*slot != keys[index] || (words[index].size() > kMaxInlineWordBytes &&
                                                        (*this)[slot->id] != words[index]))) {
      if (++slot == slots_ + capacity_) slot = slots_;
    }
    ids[index] = slot->size != 0 ? slot->id : on_missing(index, *slot, keys[index]);
  }
}

// Rehashes in insertion order. The words that were inserted first are usually the frequent ones,
// and this order gives them their home slots.
void WordTable::reserve(std::size_t word_count) {
  if (word_count < capacity_ / 4 * 3) return;
  if (word_count >= UINT32_MAX) throw DataError("there are over 4 billion distinct words");
  // A sparse table has shorter probe sequences, and for a small table the extra memory is
  // negligible.
  capacity_ = std::bit_ceil(
      std::max((word_count * 4 / 3) + 4, std::min(word_count * 4, kSmallTableCapacity)));
  memory_.reset();
  memory_ = allocate_table(capacity_ * sizeof(Slot));
  slots_ = static_cast<Slot*>(memory_.get());
  std::array<std::string_view, kProbeBatchSize> existing_words;
  std::array<std::uint32_t, kProbeBatchSize> unused_ids;
  for (std::size_t first = 0; first < size(); first += kProbeBatchSize) {
    const std::size_t batch_size = std::min(kProbeBatchSize, size() - first);
    for (std::size_t index = 0; index < batch_size; ++index)
      existing_words[index] = (*this)[first + index];
    probe({existing_words.data(), batch_size}, unused_ids.data(),
          [&](std::size_t index, Slot& slot, const WordKey& key) {
            slot = {key};
            return slot.id = first + index;
          });
  }
}

void WordTable::add(std::span<const std::string_view> words, std::uint32_t* ids) {
  for (std::size_t first = 0; first < words.size(); first += kProbeBatchSize) {
    const std::span batch = words.subspan(first, std::min(kProbeBatchSize, words.size() - first));
    reserve(size() + batch.size());
    probe(batch, ids + first, [&](std::size_t index, Slot& slot, const WordKey& key) {
      slot = {key};
      slot.id = size();
      text_.append(batch[index]);
      ends_.push_back(text_.size());
      return slot.id;
    });
  }
}

std::uint32_t WordTable::add(std::string_view word) {
  std::uint32_t id = 0;
  add({&word, 1}, &id);
  return id;
}

void WordTable::find(std::span<const std::string_view> words, std::uint32_t missing_id,
                     std::uint32_t* ids) const {
  for (std::size_t first = 0; first < words.size(); first += kProbeBatchSize) {
    probe(words.subspan(first, std::min(kProbeBatchSize, words.size() - first)), ids + first,
          [&](std::size_t, const Slot&, const WordKey&) { return missing_id; });
  }
}

}  // namespace tokenmill
