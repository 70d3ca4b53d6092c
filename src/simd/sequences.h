#pragma once

#include <cstdint>
#include <span>

namespace tokenmill::simd {

/// The destinations for one document: its ids go to `ids` and `ids_copy`, which may be the same
/// array, and 0, 1, 2, ... go to `positions`.
struct SequenceOutputs {
  std::int64_t* ids;
  std::int64_t* ids_copy;
  std::int64_t* positions;
};

/// Converts `ids` to int64 and writes them, with their positions, to `out`.
void widen_sequence(std::span<const std::uint16_t> ids, SequenceOutputs out);
void widen_sequence(std::span<const std::int32_t> ids, SequenceOutputs out);
void widen_sequence(std::span<const std::int64_t> ids, SequenceOutputs out);

}  // namespace tokenmill::simd
