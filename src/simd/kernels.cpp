#include "simd/kernels.h"

#include <bit>
#include <utility>

#include "simd/highway_config.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tokenmill::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Highway tags for vectors of bytes and of words. Here a word is a 32-bit integer.
constexpr hn::CappedTag<std::uint8_t, kPadding> kBytes;
constexpr hn::CappedTag<std::uint32_t, kRowGroupSize> kWords;
constexpr std::size_t kByteLanes = hn::MaxLanes(kBytes);
constexpr std::size_t kWordLanes = hn::MaxLanes(kWords);
using Bytes = hn::Vec<decltype(kBytes)>;
using Words = hn::Vec<decltype(kWords)>;

Bytes look_up_nibbles(const std::uint8_t* table, Bytes nibbles) {
  return hn::TableLookupBytes(hn::LoadDup128(kBytes, table), nibbles);
}

Bytes get_low_nibbles(Bytes bytes) { return hn::And(bytes, hn::Set(kBytes, 0x0F)); }

// Maps ASCII lanes through `table`, and all other lanes to `non_ascii_value`.
Bytes look_up_ascii(const AsciiTable& table, Bytes bytes, Bytes non_ascii_value) {
  if constexpr (kByteLanes == 64) {
    const Bytes ascii = hn::And(bytes, hn::Set(kBytes, 0x7F));
    const Bytes translated =
        hn::TwoTablesLookupLanes(kBytes, hn::LoadU(kBytes, table.data()),
                                 hn::LoadU(kBytes, &table[64]), hn::IndicesFromVec(kBytes, ascii));
    return hn::IfThenElse(hn::Eq(ascii, bytes), translated, non_ascii_value);
  }
  const Bytes low = get_low_nibbles(bytes);
  const Bytes high = hn::ShiftRight<4>(bytes);
  Bytes translated = non_ascii_value;
  for (std::size_t row = 0; row < 8; ++row) {
    translated = hn::IfThenElse(hn::Eq(high, hn::Set(kBytes, row)),
                                look_up_nibbles(&table[row * 16], low), translated);
  }
  return translated;
}

void translate_ascii(std::span<const std::uint8_t> bytes, const AsciiTable& table,
                     std::uint8_t non_ascii_value, std::uint8_t* HWY_RESTRICT out) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += kByteLanes) {
    const Bytes translated =
        look_up_ascii(table, hn::LoadU(kBytes, &bytes[offset]), hn::Set(kBytes, non_ascii_value));
    hn::StoreU(translated, kBytes, out + offset);
  }
}

// For each byte, the positions of its set bits.
constexpr auto kSetBits = [] {
  std::array<std::array<std::uint8_t, 8>, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) {
    for (std::uint8_t bit = 0, count = 0; bit < 8; ++bit) {
      if (((byte >> bit) & 1) != 0) table[byte][count++] = bit;
    }
  }
  return table;
}();

// Writes `base_offset` plus the index of each lane that is set in `hits`.
HWY_INLINE void store_positions(hn::Mask<decltype(kBytes)> hits, Words base_offset,
                                std::uint32_t* HWY_RESTRICT out) {
  const auto widen = [&](const std::uint8_t* lanes, Words base, std::uint32_t* destination) {
    const auto offsets =
        hn::PromoteTo(kWords, hn::LoadU(hn::Rebind<std::uint8_t, decltype(kWords)>(), lanes));
    hn::StoreU(hn::Add(offsets, base), kWords, destination);
  };
  if constexpr (kByteLanes == 64) {
    HWY_ALIGN std::uint8_t lanes[kByteLanes];
    hn::Store(hn::Compress(hn::Iota(kBytes, 0), hits), kBytes, lanes);
    // The first half of the vector is widened unconditionally. There are nearly always fewer hits
    // than that, so the branch that skips the second half is predictable.
    for (std::size_t stored_count = 0; stored_count < kByteLanes; stored_count += kWordLanes) {
      if (stored_count == kByteLanes / 2 && hn::CountTrue(kBytes, hits) <= stored_count) break;
      widen(lanes + stored_count, base_offset, out + stored_count);
    }
  } else {
    // Narrower targets have no instruction that compresses bytes.
    const std::uint64_t bits = hn::BitsFromMask(kBytes, hits);
    for (std::size_t lane = 0; lane < kByteLanes; lane += 8) {
      const auto byte = static_cast<std::uint8_t>(bits >> lane);
      for (std::size_t stored_count = 0; stored_count < 8; stored_count += kWordLanes)
        widen(&kSetBits[byte][stored_count], hn::Add(base_offset, hn::Set(kWords, lane)),
              out + stored_count);
      out += hwy::PopCount(byte);
    }
  }
}

std::size_t find_bytes_with_bits(std::span<const std::uint8_t> bytes, std::uint8_t bits,
                                 std::uint32_t* HWY_RESTRICT out) {
  const Bytes required_bits = hn::Set(kBytes, bits);
  Words base_offset = hn::Zero(kWords);
  std::size_t match_count = 0;
  for (std::size_t offset = 0; offset < bytes.size(); offset += kByteLanes) {
    auto hits = hn::Eq(hn::And(hn::LoadU(kBytes, &bytes[offset]), required_bits), required_bits);
    if (bytes.size() - offset < kByteLanes)
      hits = hn::And(hits, hn::FirstN(kBytes, bytes.size() - offset));
    if (!hn::AllFalse(kBytes, hits)) {
      store_positions(hits, base_offset, out + match_count);
      match_count += hn::CountTrue(kBytes, hits);
    }
    base_offset = hn::Add(base_offset, hn::Set(kWords, kByteLanes));
  }
  return match_count;
}

LinePrefix measure_lines(std::string_view text, std::size_t max_line_count) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  LinePrefix lines{};
  std::size_t offset = 0;
  for (; offset + kByteLanes <= text.size(); offset += kByteLanes) {
    const std::size_t newline_count =
        hn::CountTrue(kBytes, hn::Eq(hn::LoadU(kBytes, bytes + offset), hn::Set(kBytes, '\n')));
    if (lines.line_count + newline_count >= max_line_count) break;
    lines.line_count += newline_count;
  }
  for (; offset < text.size() && lines.line_count < max_line_count; ++offset)
    lines.line_count += text[offset] == '\n' ? 1 : 0;
  lines.byte_count = text.substr(0, offset).rfind('\n') + 1;
  return lines;
}

void split(std::string_view text, char delimiter, std::vector<std::string_view>& out) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  const char* begin = text.data();
  for (std::size_t offset = 0; offset < text.size(); offset += kByteLanes) {
    const std::size_t remaining = text.size() - offset;
    const auto hits =
        hn::And(hn::Eq(hn::LoadN(kBytes, bytes + offset, remaining), hn::Set(kBytes, delimiter)),
                hn::FirstN(kBytes, HWY_MIN(remaining, kByteLanes)));
    for (std::uint64_t bits = hn::BitsFromMask(kBytes, hits); bits != 0; bits &= bits - 1) {
      const char* end = text.data() + offset + hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
      out.emplace_back(begin, end);
      begin = end + 1;
    }
  }
  out.emplace_back(begin, text.data() + text.size());
}

SpaceMasks find_spaces(std::string_view text) {
  const auto* start = reinterpret_cast<const std::uint8_t*>(text.data());
  SpaceMasks masks{};
  for (std::size_t offset = 0; offset < HWY_MIN(text.size(), 64); offset += kByteLanes) {
    constexpr std::size_t kPrefetchDistanceBytes = 512;
    hwy::Prefetch(start + offset + kPrefetchDistanceBytes);
    const Bytes bytes = hn::LoadN(kBytes, start + offset, text.size() - offset);
    const auto is_in_range = [&](std::uint8_t first, std::uint8_t value_count) {
      return hn::Lt(hn::Sub(bytes, hn::Set(kBytes, first)), hn::Set(kBytes, value_count));
    };
    // Tab to carriage return, and the four separator controls (0x1C to 0x1F) followed by space.
    masks.ascii |= hn::BitsFromMask(kBytes, hn::Or(is_in_range('\t', 5), is_in_range(0x1C, 5)))
                   << offset;
    // All non-ASCII whitespace characters start with 0xC2, 0xE1, 0xE2 or 0xE3.
    masks.non_ascii_candidates |=
        hn::BitsFromMask(kBytes, hn::Or(is_in_range(0xC2, 1), is_in_range(0xE1, 3))) << offset;
  }
  return masks;
}

void compute_row_minima(const std::uint32_t* values, std::span<const Row> rows,
                        std::uint32_t* HWY_RESTRICT out) {
  for (const Row row : rows) {
    auto minimum = hn::Set(kWords, UINT32_MAX);
    for (std::size_t group = 0; group < row.size; group += kRowGroupSize) {
      for (std::size_t lane = 0; lane < kRowGroupSize; lane += kWordLanes) {
        minimum = hn::Min(minimum, hn::LoadU(kWords, values + row.start + group + lane));
      }
    }
    *out++ = hn::ReduceMin(kWords, minimum);
  }
}

// Returns the first lane in which one bucket contains all four nibbles of the two bytes, or -1.
std::intptr_t find_first_candidate(const PrefixFilter::NibbleTables& nibbles, Bytes first,
                                   Bytes second) {
  const Bytes buckets =
      hn::And(hn::And(look_up_nibbles(nibbles[0].data(), get_low_nibbles(first)),
                      look_up_nibbles(nibbles[1].data(), hn::ShiftRight<4>(first))),
              hn::And(look_up_nibbles(nibbles[2].data(), get_low_nibbles(second)),
                      look_up_nibbles(nibbles[3].data(), hn::ShiftRight<4>(second))));
  return hn::FindFirstTrue(kBytes, hn::Ne(buckets, hn::Zero(kBytes)));
}

std::size_t find_prefix(const PrefixFilter::NibbleTables& nibbles, std::string_view text,
                        std::size_t offset) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  for (; offset + kByteLanes < text.size(); offset += kByteLanes) {
    const auto lane = find_first_candidate(nibbles, hn::LoadU(kBytes, bytes + offset),
                                           hn::LoadU(kBytes, bytes + offset + 1));
    if (lane >= 0) return offset + lane;
  }
  if (offset >= text.size()) return text.size();
  const std::size_t remaining = text.size() - offset;
  const auto lane = find_first_candidate(nibbles, hn::LoadN(kBytes, bytes + offset, remaining),
                                         hn::LoadN(kBytes, bytes + offset + 1, remaining - 1));
  return lane >= 0 ? HWY_MIN(offset + lane, text.size()) : text.size();
}

}  // namespace
}  // namespace tokenmill::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tokenmill::simd {

HWY_EXPORT(translate_ascii);
HWY_EXPORT(find_bytes_with_bits);
HWY_EXPORT(measure_lines);
HWY_EXPORT(split);
HWY_EXPORT(find_spaces);
HWY_EXPORT(compute_row_minima);
HWY_EXPORT(find_prefix);

void translate_ascii(std::span<const std::uint8_t> bytes, const AsciiTable& table,
                     std::uint8_t non_ascii_value, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(translate_ascii)(bytes, table, non_ascii_value, out);
}

std::size_t find_bytes_with_bits(std::span<const std::uint8_t> bytes, std::uint8_t bits,
                                 std::uint32_t* out) {
  return HWY_DYNAMIC_DISPATCH(find_bytes_with_bits)(bytes, bits, out);
}

void compute_row_minima(const std::uint32_t* values, std::span<const Row> rows,
                        std::uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(compute_row_minima)(values, rows, out);
}

LinePrefix measure_lines(std::string_view bytes, std::size_t max_line_count) {
  return HWY_DYNAMIC_DISPATCH(measure_lines)(bytes, max_line_count);
}

SpaceMasks find_spaces(std::string_view text) { return HWY_DYNAMIC_DISPATCH(find_spaces)(text); }

void split(std::string_view text, char delimiter, std::vector<std::string_view>& out) {
  HWY_DYNAMIC_DISPATCH(split)(text, delimiter, out);
}

void PrefixFilter::add(std::string_view prefix) {
  // Each high nibble of a first byte gets its own bucket, until all eight are used. That avoids
  // false positives for one-byte prefixes.
  std::uint8_t& bucket = buckets_[static_cast<std::uint8_t>(prefix[0]) >> 4];
  if (bucket == 0) bucket = std::exchange(next_bucket_, std::rotl(next_bucket_, 1));
  for (std::size_t index = 0; index < nibbles_.size(); ++index) {
    if (index / 2 < prefix.size()) {
      const auto byte = static_cast<std::uint8_t>(prefix[index / 2]);
      nibbles_[index][index % 2 == 0 ? byte & 0x0F : byte >> 4] |= bucket;
    } else {
      for (std::uint8_t& buckets : nibbles_[index]) buckets |= bucket;
    }
  }
}

std::size_t PrefixFilter::find(std::string_view text, std::size_t start) const {
  return HWY_DYNAMIC_DISPATCH(find_prefix)(nibbles_, text, start);
}

}  // namespace tokenmill::simd
#endif
