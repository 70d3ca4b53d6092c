#include "simd/tables.h"

#include "simd/highway_config.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/tables.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tokenmill::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Here a word is a 32-bit integer.
constexpr hn::CappedTag<std::uint32_t, 16> kWords;
constexpr std::size_t kLanes = hn::MaxLanes(kWords);
using Words = hn::Vec<decltype(kWords)>;

// Loads 16 bytes from each of `get_address(lane)`, `get_address(lane + 4)` and so on, until the
// vector is full.
template <class Tag, class Address>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, std::size_t lane, const Address& get_address) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    const hn::Repartition<std::uint8_t, Tag> bytes;
    return hn::BitCast(tag, hn::LoadU(bytes, static_cast<const std::uint8_t*>(get_address(lane))));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, lane + hn::MaxLanes(half), get_address),
                       load_blocks(half, lane, get_address));
  }
}

// Each lane holds one 16-byte record: its first word in `first`, its second in `second`, and so on.
struct Columns {
  Words first, second, third, fourth;
};

// Loads the four words at `get_address(lane)` for every lane. Plain loads and a transposition are
// much cheaper than four gathers.
template <class Address>
HWY_INLINE Columns load_columns(const Address& get_address) {
  const Words a = load_blocks(kWords, 0, get_address);
  const Words b = load_blocks(kWords, 1, get_address);
  const Words c = load_blocks(kWords, 2, get_address);
  const Words d = load_blocks(kWords, 3, get_address);
  const Words low_ac = hn::InterleaveLower(kWords, a, c);
  const Words low_bd = hn::InterleaveLower(kWords, b, d);
  const Words high_ac = hn::InterleaveUpper(kWords, a, c);
  const Words high_bd = hn::InterleaveUpper(kWords, b, d);
  return {hn::InterleaveLower(kWords, low_ac, low_bd), hn::InterleaveUpper(kWords, low_ac, low_bd),
          hn::InterleaveLower(kWords, high_ac, high_bd),
          hn::InterleaveUpper(kWords, high_ac, high_bd)};
}

// Returns one word of a ShortKeyRow key: `word` inverted, with the bytes past the end of the text
// range set to zero. Each byte of a lane of `sizes` holds that range's size, and `word` starts at
// `byte_offset` within the range.
HWY_INLINE Words compute_key_word(Words word, Words sizes, std::uint32_t byte_offset) {
  const hn::Repartition<std::int8_t, decltype(kWords)> bytes;
  const Words byte_offsets = hn::Set(kWords, 0x03020100 + (byte_offset * 0x01010101));
  const auto inside = hn::Gt(hn::BitCast(bytes, sizes), hn::BitCast(bytes, byte_offsets));
  return hn::AndNot(word, hn::BitCast(kWords, hn::VecFromMask(bytes, inside)));
}

// Buffers keys between the hashing loop and the probing loop, so that many row loads are in flight.
struct KeyBatch {
  static constexpr std::size_t kCapacity = 256;
  HWY_ALIGN std::uint32_t words[3][kCapacity];
  HWY_ALIGN std::uint32_t row_offsets[kCapacity];
};

// Fills `keys` for `key_count` ranges from index `batch_start`, and prefetches their rows.
void compute_keys(const char* table, const TextRanges& ranges, std::size_t batch_start,
                  std::size_t key_count, KeyBatch& keys) {
  const char* text = ranges.text;
  for (std::size_t index = 0; index < key_count; index += kLanes) {
    const std::uint32_t* begins = ranges.begins + batch_start + index;
    const Columns head =
        load_columns([&](std::size_t lane) -> const void* { return text + begins[lane]; });
    const Words size =
        hn::Sub(hn::LoadU(kWords, ranges.ends + batch_start + index), hn::LoadU(kWords, begins));
    // The multiplication copies each size to all four bytes of its lane. A range that is too long
    // gets size 0.
    const Words sizes =
        hn::Mul(hn::IfThenZeroElse(hn::Gt(size, hn::Set(kWords, ShortKeyRow::kMaxKeyLength)), size),
                hn::Set(kWords, 0x01010101));
    const Words key[3] = {compute_key_word(head.first, sizes, 0),
                          compute_key_word(head.second, sizes, 4),
                          compute_key_word(head.third, sizes, 8)};
    Words hash = hn::Zero(kWords);
    for (std::size_t word = 0; word < 3; ++word) {
      hn::Store(key[word], kWords, &keys.words[word][index]);
      hash = hn::MulAdd(key[word], hn::Set(kWords, ShortKeyRow::kMultipliers[word]), hash);
    }
    hn::Store(hn::ShiftLeft<4>(hn::ShiftRight<32 - ShortKeyRow::kHashBits>(hash)), kWords,
              &keys.row_offsets[index]);
    for (std::size_t lane = 0; lane < kLanes; ++lane)
      __builtin_prefetch(table + keys.row_offsets[index + lane]);
  }
}

std::size_t look_up_short_keys(const ShortKeyRow* rows, const TextRanges& ranges,
                               std::uint32_t* HWY_RESTRICT values,
                               std::uint32_t* HWY_RESTRICT misses) {
  static_assert(sizeof(ShortKeyRow) == 1 << 4);
  const char* table = reinterpret_cast<const char*>(rows);
  KeyBatch keys;
  std::size_t miss_count = 0;
  for (std::size_t batch_start = 0; batch_start < ranges.count;
       batch_start += KeyBatch::kCapacity) {
    const std::size_t key_count = HWY_MIN(KeyBatch::kCapacity, ranges.count - batch_start);
    compute_keys(table, ranges, batch_start, key_count, keys);
    for (std::size_t index = 0; index < key_count; index += kLanes) {
      const Columns row = load_columns(
          [&](std::size_t lane) -> const void* { return table + keys.row_offsets[index + lane]; });
      const Words differences =
          hn::Or3(hn::Xor(row.first, hn::Load(kWords, &keys.words[0][index])),
                  hn::Xor(row.second, hn::Load(kWords, &keys.words[1][index])),
                  hn::Xor(row.third, hn::Load(kWords, &keys.words[2][index])));
      const Words value =
          hn::Or(row.fourth, hn::VecFromMask(kWords, hn::Ne(differences, hn::Zero(kWords))));
      hn::StoreU(value, kWords, values + batch_start + index);
      const auto miss = hn::And(hn::TestBit(value, hn::Set(kWords, ShortKeyRow::kMissFlag)),
                                hn::FirstN(kWords, key_count - index));
      hn::StoreU(hn::Compress(hn::Iota(kWords, batch_start + index), miss), kWords,
                 misses + miss_count);
      miss_count += hn::CountTrue(kWords, miss);
    }
  }
  return miss_count;
}

HWY_INLINE std::uint32_t probe_buckets(const std::uint64_t* bucket, std::uint64_t key) {
  constexpr hn::CappedTag<std::uint64_t, BucketTable::kSlotsPerBucket> kSlots;
  const auto key_bits = hn::Set(kSlots, ~std::uint64_t{BucketTable::kAbsent});
  for (;; bucket += BucketTable::kSlotsPerBucket) {
    std::uint64_t hits = 0;
    for (std::size_t slot = 0; slot < BucketTable::kSlotsPerBucket; slot += hn::MaxLanes(kSlots)) {
      const auto keys = hn::And(hn::Load(kSlots, bucket + slot), key_bits);
      hits |= hn::BitsFromMask(kSlots, hn::Eq(keys, hn::Set(kSlots, key))) << slot;
    }
    // With no hit, the 0x80 bit selects the last slot. If that slot is occupied, the bucket is
    // full, and the key may be in the next bucket.
    const std::uint64_t slot = bucket[hwy::Num0BitsBelowLS1Bit_Nonzero64(hits | 0x80)];
    // All ones if there is no hit, and 0 otherwise. A comparison would compile to a branch that is
    // mispredicted half of the time.
    const std::uint64_t miss_mask = (static_cast<std::int64_t>(hits) - 1) >> 8;
    if ((slot & miss_mask) == 0) [[likely]]
      return (slot | miss_mask) & BucketTable::kAbsent;
  }
}

void look_up_buckets(BucketTable table, std::span<const std::uint64_t> keys,
                     std::uint32_t* HWY_RESTRICT values) {
  constexpr std::size_t kPrefetchDistance = 32;
  std::array<const std::uint64_t*, kPrefetchDistance> home_buckets;
  const auto prefetch_bucket = [&](std::size_t index) {
    __builtin_prefetch(home_buckets[index % kPrefetchDistance] =
                           table.get_home_bucket(keys[index]));
  };
  for (std::size_t index = 0; index < HWY_MIN(kPrefetchDistance, keys.size()); ++index)
    prefetch_bucket(index);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    values[index] = probe_buckets(home_buckets[index % kPrefetchDistance], keys[index]);
    if (index + kPrefetchDistance < keys.size()) prefetch_bucket(index + kPrefetchDistance);
  }
}

}  // namespace
}  // namespace tokenmill::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tokenmill::simd {

HWY_EXPORT(look_up_short_keys);
HWY_EXPORT(look_up_buckets);

std::size_t look_up_short_keys(const ShortKeyRow* rows, const TextRanges& ranges,
                               std::uint32_t* values, std::uint32_t* misses) {
  return HWY_DYNAMIC_DISPATCH(look_up_short_keys)(rows, ranges, values, misses);
}

void look_up_buckets(BucketTable table, std::span<const std::uint64_t> keys,
                     std::uint32_t* values) {
  HWY_DYNAMIC_DISPATCH(look_up_buckets)(table, keys, values);
}

}  // namespace tokenmill::simd
#endif
